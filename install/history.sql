-- History

CREATE FUNCTION txtable.latest_version(relation regclass, n bigint DEFAULT 1)
	RETURNS bigint
	AS 'MODULE_PATHNAME', 'txtable_latest_version' LANGUAGE C STRICT STABLE PARALLEL RESTRICTED;
COMMENT ON FUNCTION txtable.latest_version
	IS 'the n-th newest version with nothing in flight at or below it';

CREATE FUNCTION txtable.latest_timestamp(relation regclass, n bigint DEFAULT 1)
	RETURNS timestamptz
	AS 'MODULE_PATHNAME', 'txtable_latest_timestamp' LANGUAGE C STRICT STABLE PARALLEL RESTRICTED;
COMMENT ON FUNCTION txtable.latest_timestamp
	IS 'the commit time of the n-th newest version with nothing in flight at or below it';

CREATE FUNCTION txtable.history(relation regclass)
	RETURNS TABLE (version bigint, committed_at timestamptz, upserted bigint, deleted bigint)
	AS 'MODULE_PATHNAME', 'txtable_history' LANGUAGE C STRICT STABLE PARALLEL RESTRICTED;
COMMENT ON FUNCTION txtable.history
	IS 'the retained versions of a table';

CREATE FUNCTION txtable.version_as_of(relation anyelement, version bigint)
	RETURNS SETOF anyelement
	AS 'MODULE_PATHNAME', 'txtable_time_travel' LANGUAGE C STABLE PARALLEL RESTRICTED;
COMMENT ON FUNCTION txtable.version_as_of(anyelement, bigint)
	IS 'the rows of a table at a version';

CREATE FUNCTION txtable.timestamp_as_of(relation anyelement, as_of timestamptz)
	RETURNS SETOF anyelement
	AS 'MODULE_PATHNAME', 'txtable_time_travel' LANGUAGE C STABLE PARALLEL RESTRICTED;
COMMENT ON FUNCTION txtable.timestamp_as_of(anyelement, timestamptz)
	IS 'the rows of a table at a time';

CREATE FUNCTION txtable.version_between(relation anyelement, after bigint, upto bigint)
	RETURNS SETOF anyelement
	AS 'MODULE_PATHNAME', 'txtable_time_travel' LANGUAGE C STABLE PARALLEL RESTRICTED;
COMMENT ON FUNCTION txtable.version_between(anyelement, bigint, bigint)
	IS 'the rows written after one version, as they were at another';

CREATE FUNCTION txtable.timestamp_between(relation anyelement, after timestamptz, upto timestamptz)
	RETURNS SETOF anyelement
	AS 'MODULE_PATHNAME', 'txtable_time_travel' LANGUAGE C STABLE PARALLEL RESTRICTED;
COMMENT ON FUNCTION txtable.timestamp_between(anyelement, timestamptz, timestamptz)
	IS 'the rows written after one time, as they were at another';

-- In FROM, each of those four becomes a scan with the sampling method of the same name.
CREATE FUNCTION txtable.version_as_of(internal) RETURNS tsm_handler
	AS 'MODULE_PATHNAME', 'txtable_time_travel_method' LANGUAGE C PARALLEL SAFE;
CREATE FUNCTION txtable.timestamp_as_of(internal) RETURNS tsm_handler
	AS 'MODULE_PATHNAME', 'txtable_time_travel_method' LANGUAGE C PARALLEL SAFE;
CREATE FUNCTION txtable.version_between(internal) RETURNS tsm_handler
	AS 'MODULE_PATHNAME', 'txtable_time_travel_method' LANGUAGE C PARALLEL SAFE;
CREATE FUNCTION txtable.timestamp_between(internal) RETURNS tsm_handler
	AS 'MODULE_PATHNAME', 'txtable_time_travel_method' LANGUAGE C PARALLEL SAFE;

CREATE FUNCTION txtable.changes(relation anyelement, after bigint, upto bigint)
	RETURNS TABLE (version bigint, committed_at timestamptz, operation text,
				   old_row anyelement, new_row anyelement)
	AS 'MODULE_PATHNAME', 'txtable_changes' LANGUAGE C STABLE PARALLEL RESTRICTED;
COMMENT ON FUNCTION txtable.changes
	IS 'what each version in a range did to each key';

CREATE FUNCTION txtable.restore(relation regclass, version bigint)
	RETURNS bigint
	AS 'MODULE_PATHNAME', 'txtable_restore' LANGUAGE C STRICT;
COMMENT ON FUNCTION txtable.restore
	IS 'writes back the rows of an earlier version; returns how many differed';

CREATE FUNCTION txtable.create_tag(relation regclass, name text)
	RETURNS bigint
	AS 'MODULE_PATHNAME', 'txtable_create_tag' LANGUAGE C STRICT;
COMMENT ON FUNCTION txtable.create_tag(regclass, text)
	IS 'keeps the latest version readable past the retention';

CREATE FUNCTION txtable.create_tag(relation regclass, name text, version bigint)
	RETURNS bigint
	AS 'MODULE_PATHNAME', 'txtable_create_tag' LANGUAGE C STRICT;
COMMENT ON FUNCTION txtable.create_tag(regclass, text, bigint)
	IS 'keeps a version readable past the retention';

CREATE FUNCTION txtable.drop_tag(relation regclass, name text)
	RETURNS void
	AS 'MODULE_PATHNAME', 'txtable_drop_tag' LANGUAGE C STRICT;
COMMENT ON FUNCTION txtable.drop_tag
	IS 'removes a tag';

CREATE FUNCTION txtable.tag_version(relation regclass, name text)
	RETURNS bigint
	AS 'MODULE_PATHNAME', 'txtable_tag_version' LANGUAGE C STRICT STABLE PARALLEL RESTRICTED;
COMMENT ON FUNCTION txtable.tag_version
	IS 'the version that a tag keeps';

CREATE FUNCTION txtable.tags(relation regclass)
	RETURNS TABLE (name text, version bigint, committed_at timestamptz)
	AS 'MODULE_PATHNAME', 'txtable_tags' LANGUAGE C STRICT STABLE PARALLEL RESTRICTED;
COMMENT ON FUNCTION txtable.tags
	IS 'the tags of a table';
