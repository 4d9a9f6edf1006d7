-- The hash of a load's input, and the partitions that still hold its rows. NULL for an older load.
ALTER TABLE loads ADD COLUMN landed TEXT;
-- Commits that are in place, and whose old files are still to be put away. They block nothing.
CREATE TABLE cleanups (id TEXT PRIMARY KEY, tables TEXT NOT NULL, steps TEXT NOT NULL);
-- One row for each commit and table. `expires` is in milliseconds, and NULL once its trash has gone.
-- A brief one expires at its table's next commit.
CREATE TABLE history (
    id INTEGER PRIMARY KEY AUTOINCREMENT, transaction_id TEXT NOT NULL, table_id INTEGER NOT NULL,
    database TEXT NOT NULL, name TEXT NOT NULL, details TEXT NOT NULL,
    expires INTEGER, is_brief INTEGER NOT NULL
);
CREATE INDEX history_by_table ON history (table_id);
CREATE INDEX history_by_expiry ON history (expires) WHERE expires IS NOT NULL;
-- What it takes to undo a commit, for as long as that can be done.
CREATE TABLE images (id INTEGER PRIMARY KEY, image TEXT NOT NULL);
