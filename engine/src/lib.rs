//! Runs skep's statements and queries; the library's front door.
