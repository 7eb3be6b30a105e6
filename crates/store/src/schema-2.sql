-- What each sensor of a cluster last said of itself.
CREATE TABLE statuses (
    sensor TEXT PRIMARY KEY,
    heard INTEGER NOT NULL, -- milliseconds since 1970
    json TEXT NOT NULL
) STRICT;
