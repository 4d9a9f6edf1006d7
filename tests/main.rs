//! The one integration-test binary: each module drives the real `skep` on one topic.
