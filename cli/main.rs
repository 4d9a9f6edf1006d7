//! The `skep` command. It is a library too, so that the Python wheel holds it once.

fn main() {
    skep::main(std::env::args_os())
}
