-- Structured values are JSON. A location that starts with ./ is relative to the warehouse.
CREATE TABLE databases (
    name TEXT PRIMARY KEY, location TEXT NOT NULL, comment TEXT, properties TEXT NOT NULL
);
CREATE TABLE tables (
    id INTEGER PRIMARY KEY, database TEXT NOT NULL, name TEXT NOT NULL, kind TEXT NOT NULL,
    location TEXT NOT NULL, spec TEXT NOT NULL, created INTEGER NOT NULL,
    UNIQUE (database, name)
);
-- What statements said about a partition, beyond what listing shows.
CREATE TABLE partitions (
    table_id INTEGER, name TEXT, declaration TEXT NOT NULL, PRIMARY KEY (table_id, name)
) WITHOUT ROWID;
-- The stamps and proofs of one partition's files.
CREATE TABLE files (
    table_id INTEGER, partition TEXT, records TEXT NOT NULL, PRIMARY KEY (table_id, partition)
);
-- The partition of a fact about the whole table is '/'.
CREATE TABLE facts (
    table_id INTEGER, partition TEXT, subject TEXT, fact TEXT NOT NULL, payload TEXT NOT NULL,
    PRIMARY KEY (table_id, partition, subject)
);
CREATE TABLE loads (
    table_id INTEGER, load_id TEXT, at INTEGER NOT NULL, PRIMARY KEY (table_id, load_id)
) WITHOUT ROWID;
-- Commits whose files are not yet all in place.
CREATE TABLE journal (id TEXT PRIMARY KEY, tables TEXT NOT NULL, steps TEXT NOT NULL);
