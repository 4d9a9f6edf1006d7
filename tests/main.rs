//! One binary for every test that drives `skep` as a user does, so that it is linked once.

mod advice;
mod checking;
mod cluster;
mod durability;
mod formats;
mod hms;
mod indexes;
mod inherited;
mod inputs;
mod lakehouse;
mod loading;
mod manual;
mod modifying;
mod queries;
mod remote;
mod repair;
mod safekeeping;
mod scripts;
mod shell;
mod statistics;
mod support;
mod tables;
