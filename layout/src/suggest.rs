//! Near names for error messages.

/// The known name that `typed` most likely misspells.
pub fn nearest<S: AsRef<str>>(typed: &str, known: impl IntoIterator<Item = S>) -> Option<S> {
    let typed = typed.to_lowercase();
    let tolerated = (typed.chars().count() / 3).clamp(1, 4);
    known
        .into_iter()
        .filter(|name| name.as_ref().len().abs_diff(typed.len()) <= 4 * tolerated)
        .map(|name| (strsim::osa_distance(&typed, &name.as_ref().to_lowercase()), name))
        .filter(|(distance, _)| *distance <= tolerated)
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, name)| name)
}

/// The end of an "unknown name" message: ``; did you mean `x`?``, or the names to choose from.
pub fn hint<S: AsRef<str>>(typed: &str, known: impl IntoIterator<Item = S>) -> String {
    const MOST_LISTED: usize = 12;
    let known: Vec<S> = known.into_iter().collect();
    let known: Vec<&str> = known.iter().map(AsRef::as_ref).collect();
    match nearest(typed, &known) {
        Some(name) => format!("; did you mean `{name}`?"),
        None if known.is_empty() => String::new(),
        None if known.len() <= MOST_LISTED => format!("; choose from {}", known.join(", ")),
        None => format!(
            "; choose from {} and {} more",
            known[..MOST_LISTED].join(", "),
            known.len() - MOST_LISTED
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::hint;

    #[test]
    fn a_slip_gets_the_near_name_and_anything_else_the_list() {
        assert_eq!(hint("Ordres", ["users", "orders"]), "; did you mean `orders`?");
        assert_eq!(hint("zebra", ["users", "orders"]), "; choose from users, orders");
    }
}
