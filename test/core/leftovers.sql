-- The regression suite leaves hundreds of tables behind, with columns of every type.  Each must be
-- sound, and hold the same rows after maintenance.
SET row_security = off;
DO $$
DECLARE
	rel regclass;
	digest text;
	before text;
	after text;
BEGIN
	FOR rel IN SELECT relid FROM txtable.tables JOIN pg_class ON oid = relid WHERE relispopulated LOOP
		digest = format('SELECT (count(*), sum(hashtext(ROW(t.*)::text))) FROM ONLY %s t', rel);
		EXECUTE digest INTO before;
		PERFORM txtable.compact(rel);
		COMMIT;
		EXECUTE digest INTO after;
		IF before <> after OR EXISTS (SELECT FROM txtable.verify(rel)) THEN
			RAISE 'table % is unsound, or changed by compaction', rel USING ERRCODE = 'XX001';
		END IF;
	END LOOP;
END $$;
