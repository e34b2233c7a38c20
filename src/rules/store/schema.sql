CREATE TABLE rules (
  id             INTEGER PRIMARY KEY,         -- a hash of the text, widths aside; written as 12 hexadecimal digits
  kind           TEXT NOT NULL DEFAULT 'ir' CHECK (kind IN ('ir', 'x86')),
  rule           TEXT NOT NULL,               -- the text form
  features       TEXT NOT NULL DEFAULT '',    -- processor features that it needs
  seal           INTEGER,                     -- a hash of the four columns above, set when they are proved
  held_back      TEXT,                        -- why it is not applied; NULL if it is
  packed         BLOB NOT NULL DEFAULT x'',   -- a cache of the parsed text
  occurrences    INTEGER NOT NULL DEFAULT 0,
  cost_before    INTEGER NOT NULL DEFAULT 0,
  cost_after     INTEGER NOT NULL DEFAULT 0,
  insts_before   INTEGER NOT NULL DEFAULT 0,
  insts_after    INTEGER NOT NULL DEFAULT 0,
  ops            TEXT NOT NULL DEFAULT '',    -- these three are lists with a space before and after each word
  widths         TEXT NOT NULL DEFAULT '',
  facts          TEXT NOT NULL DEFAULT '',
  program        TEXT,                        -- where it occurs most
  origin         TEXT NOT NULL DEFAULT 'sql',
  solver         TEXT NOT NULL DEFAULT '',
  queries        INTEGER NOT NULL DEFAULT 0,
  second_solver  TEXT,
  second_proved  INTEGER                      -- 1 if the second solver agreed, 0 if it ran out of time
) STRICT;

CREATE TABLE places (
  id       INTEGER PRIMARY KEY,
  program  TEXT NOT NULL,
  file     TEXT NOT NULL,
  function TEXT NOT NULL,
  UNIQUE (program, file, function)
) STRICT;

CREATE TABLE occurrences (
  rule  INTEGER NOT NULL,                     -- rules.id
  site  INTEGER NOT NULL,                     -- a hash of the module and the instruction
  place INTEGER NOT NULL,                     -- places.id
  line  INTEGER,
  PRIMARY KEY (rule, site)
) STRICT, WITHOUT ROWID;

CREATE TABLE searched (
  fragment BLOB PRIMARY KEY,                  -- a hash of the canonical fragment
  effort   INTEGER NOT NULL,
  rule     INTEGER                            -- rules.id; NULL if nothing was found
) STRICT, WITHOUT ROWID;

CREATE INDEX searched_by_rule ON searched (rule) WHERE rule IS NOT NULL;

CREATE VIEW rule_sites AS
SELECT printf('%012x', r.id) AS id, r.rule, p.program, p.file, o.line, p.function
FROM occurrences o JOIN rules r ON r.id = o.rule JOIN places p ON p.id = o.place;

CREATE VIEW program_totals AS
SELECT p.program, count(DISTINCT o.rule) AS rules, count(*) AS occurrences, sum(r.cost_before - r.cost_after) AS saving
FROM occurrences o JOIN rules r ON r.id = o.rule JOIN places p ON p.id = o.place
GROUP BY p.program;
