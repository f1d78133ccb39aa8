\echo Use "CREATE EXTENSION txtable" to load this file. \quit

CREATE SCHEMA txtable;
GRANT USAGE ON SCHEMA txtable TO PUBLIC;

CREATE FUNCTION txtable.handler(internal) RETURNS table_am_handler
	AS 'MODULE_PATHNAME', 'txtable_handler' LANGUAGE C;

CREATE ACCESS METHOD txtable TYPE TABLE HANDLER txtable.handler;
COMMENT ON ACCESS METHOD txtable IS 'primary-key tables in columnar base and delta files';
