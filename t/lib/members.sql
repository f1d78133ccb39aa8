-- A table that remembers deletes, for the tests that take it to another server.
CREATE TABLE members (k int PRIMARY KEY, version int, gone bool) USING txtable
  WITH (buckets = 2, auto_maintenance = off, merge_engine = versioned, version_column = version,
        delete_column = gone);
CREATE INDEX ON members (version);
INSERT INTO members SELECT k, 1, false FROM generate_series(1, 80, 2) k;
CREATE VIEW all_members AS SELECT string_agg(k || ':' || version, ' ' ORDER BY k) FROM members;

-- Deletes twenty keys at version 5, of which half have a row.  The last delete lapses at once.
CREATE PROCEDURE delete_members(low int, tail_limit text) LANGUAGE plpgsql AS $$
BEGIN
  PERFORM set_config('txtable.tail_limit', tail_limit, true);
  INSERT INTO members SELECT k, 5, true FROM generate_series(low, low + 18) k;
  COMMIT;
  ALTER TABLE members SET (retention = '0');
  PERFORM set_config('txtable.tail_limit', tail_limit, true);
  INSERT INTO members VALUES (low + 19, 5, true);
  ALTER TABLE members RESET (retention);
END $$;
