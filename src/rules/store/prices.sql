CREATE TABLE targets (
  name    TEXT PRIMARY KEY,                   -- a target for which the rules are kept priced
  learned INTEGER NOT NULL                    -- 1 if they were learned from code for it
) STRICT, WITHOUT ROWID;

CREATE VIEW main_target AS
SELECT name FROM targets ORDER BY learned DESC, name = 'x86-64' DESC, name DESC LIMIT 1;

CREATE TABLE instances (
  rule    INTEGER NOT NULL,                   -- rules.id
  site    INTEGER NOT NULL,                   -- occurrences.site
  pattern TEXT NOT NULL,                      -- the code there, with its constants and widths
  PRIMARY KEY (rule, site)
) STRICT, WITHOUT ROWID;

CREATE TABLE prices (
  target           TEXT NOT NULL,
  rule             INTEGER NOT NULL,          -- rules.id
  speed            TEXT NOT NULL,             -- for each tuple of widths, then of 128-bit and 256-bit vectors: (b)etter, (s)ame, (w)orse, or ? for no verdict
  size             TEXT NOT NULL,             -- the same, for bytes
  basis            INTEGER NOT NULL,          -- a hash of what was priced
  verdict          TEXT NOT NULL,             -- from here to bytes_after: the instance that stands for the rule
  llvm             TEXT NOT NULL,             -- missed, done, undone, same_code or no_gain
  saving           INTEGER NOT NULL,
  insts_before     INTEGER NOT NULL,
  micro_ops_before INTEGER NOT NULL,
  latency_before   INTEGER NOT NULL,
  bytes_before     INTEGER NOT NULL,
  insts_after      INTEGER NOT NULL,
  micro_ops_after  INTEGER NOT NULL,
  latency_after    INTEGER NOT NULL,
  bytes_after      INTEGER NOT NULL,
  figures          TEXT NOT NULL,             -- JSON: those eight figures for each tuple of widths
  PRIMARY KEY (target, rule)
) STRICT, WITHOUT ROWID;

CREATE TABLE evidence (
  target TEXT NOT NULL,
  rule   INTEGER NOT NULL,                    -- rules.id
  better INTEGER NOT NULL,                    -- these three count the real functions in which it fired
  same   INTEGER NOT NULL,
  worse  INTEGER NOT NULL,
  saved  INTEGER NOT NULL,                    -- the machine instructions that went from them
  PRIMARY KEY (target, rule)
) STRICT, WITHOUT ROWID;
