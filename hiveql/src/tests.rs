mod errors;
mod queries;
mod statements;
mod tables;
