//! The advise module.
