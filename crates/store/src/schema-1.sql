CREATE TABLE events (
    id INTEGER PRIMARY KEY, -- microseconds since 1970, times 1,024, plus a serial number
    json TEXT NOT NULL
) STRICT;

-- Words, addresses, ports and the rest, by event id. It keeps neither the text nor positions in it.
CREATE VIRTUAL TABLE terms USING fts5(text, content = '', detail = none, columnsize = 0, tokenize = ascii);
-- Room for a whole batch's terms, so that they are written as one segment.
INSERT INTO terms (terms, rank) VALUES ('hashsize', 67108864);
-- Merging many segments at a time rewrites each term less often.
INSERT INTO terms (terms, rank) VALUES ('automerge', 12);
INSERT INTO terms (terms, rank) VALUES ('crisismerge', 32);

-- The alerts of one rule from one host to another.
CREATE TABLE groups (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    gid INTEGER NOT NULL,
    sid INTEGER NOT NULL,
    src BLOB NOT NULL,
    dest BLOB NOT NULL,
    severity INTEGER NOT NULL,
    first INTEGER NOT NULL,
    last INTEGER NOT NULL,
    count INTEGER NOT NULL, -- the alerts that are still stored
    received INTEGER NOT NULL, -- all the alerts that it has had
    archived INTEGER NOT NULL DEFAULT 0, -- how many of those have been archived
    starred INTEGER NOT NULL DEFAULT 0,
    comments INTEGER NOT NULL DEFAULT 0,
    UNIQUE (sid, src, dest, gid)
) STRICT;
CREATE INDEX groups_by_time ON groups (last);
CREATE INDEX groups_archived ON groups (last) WHERE archived >= received;
CREATE INDEX groups_marked ON groups (last) WHERE starred OR comments;

CREATE TABLE alerts (id INTEGER PRIMARY KEY, group_id INTEGER NOT NULL) STRICT;
CREATE INDEX alerts_by_group ON alerts (group_id);

CREATE TABLE comments (id INTEGER PRIMARY KEY, group_id INTEGER NOT NULL, time INTEGER NOT NULL, text TEXT NOT NULL) STRICT;
CREATE INDEX comments_by_group ON comments (group_id);

-- Counts for each `step` seconds from the second `start`. Stats records are left out.
CREATE TABLE activity (
    step INTEGER NOT NULL,
    start INTEGER NOT NULL,
    events INTEGER NOT NULL,
    high INTEGER NOT NULL,
    medium INTEGER NOT NULL,
    low INTEGER NOT NULL,
    PRIMARY KEY (step, start)
) STRICT, WITHOUT ROWID;

-- Each sensor's stats records.
CREATE TABLE reports (sensor TEXT NOT NULL, id INTEGER NOT NULL, PRIMARY KEY (sensor, id)) STRICT, WITHOUT ROWID;

-- How far each log has been read. A log is known by what it holds, since its name changes.
CREATE TABLE logs (
    head BLOB NOT NULL, -- the SHA-256 of its first line
    offset INTEGER NOT NULL,
    tail BLOB NOT NULL, -- the SHA-256 of the `tail_length` bytes before `offset`
    tail_length INTEGER NOT NULL,
    PRIMARY KEY (head, offset, tail)
) STRICT, WITHOUT ROWID;

CREATE TABLE discarded (
    unreadable INTEGER NOT NULL,
    expired INTEGER NOT NULL,
    stale INTEGER NOT NULL -- expired events that still take up room in `terms`
) STRICT;
INSERT INTO discarded VALUES (0, 0, 0);
