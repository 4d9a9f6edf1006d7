//! Hive's DDL and commands, from text to values and back.
