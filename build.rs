//! Links the binary at a fixed address on Linux. Relocating DataFusion's 180,000 pointers would
//! otherwise be a third of the time that a short query takes.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("TARGET").is_ok_and(|target| target.ends_with("-linux-gnu")) {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}
