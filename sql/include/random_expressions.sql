-- Random expressions over a pair of tables `t`, for after twin.sql and setseed().
--
--     try_each_form(rounds)              every form of expression, with plain operands
--     try_nested(count)                  forms within forms
--     try_patterns(count)                LIKE and regular expressions, on strings of few letters
--
-- Each returns what went wrong, and whether most queries gave rows and ran in the engine.
-- In a template, {kind} is an expression or other text of that kind, and «a¦b» is one of a and b.
-- With «!a¦b», each makes a form of its own.
CREATE TABLE twin.forms (kind text, is_leaf bool, template text) USING heap;
CREATE PROCEDURE twin.define(kind text, is_leaf bool, templates text) LANGUAGE sql AS $$
	WITH RECURSIVE form (template) AS (
		SELECT regexp_split_to_table(btrim(templates, E' \t\n'), '\s*(;|\n)\s*')
		UNION ALL SELECT part[1] || regexp_split_to_table(part[2], '¦') || part[3]
		FROM form, regexp_match(template, '^(.*)«!([^«»]*)»(.*)$') part WHERE part IS NOT NULL)
	INSERT INTO twin.forms SELECT kind, is_leaf, template FROM form WHERE template NOT LIKE '%«!%'
$$;

CALL define('int', true, $$s; i; i; l; g; «0¦1¦-1¦2¦7¦-13¦1000¦32767¦2147483647¦9223372036854775807»; 3::int2; (SELECT 5)$$);
CALL define('small', true, $$«0¦1¦1¦2¦3¦5¦-1¦-2¦12¦40»; «1¦2¦4¦-3¦2147483647¦(-2147483648)::int»; g$$);
CALL define('float', true, $$r; f; f; '«0¦-0¦2.5¦-1e-30¦1e300¦NaN¦Infinity¦3»'::float8; 0.1::float4$$);
CALL define('num', true, $$m; m; u; u; w; «0.¦1.¦0.07¦-2.50¦3.¦1e18¦0.000000000000000000123¦99999999999999999999.9»; (SELECT 1.5)$$);
CALL define('bool', true, $$b; g > 2; i < 0; m >= 0; v = 'ab'; x IS NULL; (SELECT «true¦false¦NULL::bool»)$$);
CALL define('text', true, $$x; x; y; v; e; c::text; {literal}::text; (SELECT 'b'::text)$$);
CALL define('literal', true, $$'«¦a¦b¦ab¦aa¦/¦ ¦é¦É¦a b¦.¦I»'$$);
CALL define('date', true, $$d; d; date '«2000-01-01¦2024-03-10¦infinity»'$$);
CALL define('time', true, $$ts; ts; tz; tz; tz; timestamp«¦tz» '«2024-03-10 02:30¦1999-12-31 23:59:59.5¦-infinity»'$$);
CALL define('span', true, $$iv; interval '«1 day¦1 month¦-13 months 2 days 3 hours¦90 minutes¦7 days¦0¦9000 years¦1.5 seconds»'$$);
CALL define('json', true, $$j$$);
CALL define('key', true, $$'«a¦a¦b¦c¦n¦o¦0¦¦é»'$$);
CALL define('unit', true, $$'«year¦month¦week¦Days¦hour¦second¦decade¦epoch¦dow¦timezone¦nonsense»'$$);
CALL define('zone', true, $$'«UTC¦America/New_York¦Australia/Lord_Howe¦Asia/Kathmandu¦America/Sao_Paulo¦Pacific/Apia¦Africa/Casablanca¦Europe/Dublin¦EST¦UTC+3¦No/Where»'$$);
CALL define('cmp', true, $$<; <=; =; <>; >=; >$$);
CALL define('collation', true, $$COLLATE "C"; COLLATE "default"$$);
INSERT INTO twin.forms SELECT 'collation', true, format('COLLATE %I', collname) FROM pg_collation
WHERE collname IN ('en-x-icu', 'tr-x-icu', 'C.utf8', 'en_US.utf8', 'pg_c_utf8') AND
	collencoding IN (-1, pg_char_to_encoding(getdatabaseencoding())) ORDER BY collname;

CALL define('int', false, $$
	({int} + {int}); ({int} - {int}); ({int} * {int}); ({int} / {int}); ({int} % {int})
	({int} «/¦%» nullif({int}, 0)); mod({int}, «7¦10¦4294967296»); («-¦@» {int}); abs({int}); ({int} «!&¦|¦#» {int})
	{int}::int«2¦4¦8»; {float}::int«2¦4¦8»; {num}::int«2¦4¦8»; {bool}::int; (e)::int«2¦4¦8»; (j ->> 'n')::int
	«!length¦char_length¦octet_length»(«{text}¦c»); strpos({text}, {text}); position({literal} IN ({text} {collation}))
	({date} - {date}); ({int} << 2); ascii({text})
$$);
CALL define('float', false, $$
	({float} «!+¦-» {float}); ({float} * {float}); ({float} / {float}); ({float} / nullif({float}, 0))
	(«-¦@» {float}); «!abs¦round¦trunc¦floor¦ceil¦ceiling¦sign¦sqrt»({float}); sqrt(abs({float}))
	{float}::float«!4¦8»; {int}::float«!4¦8»; «!m¦{num}»::float8; ({num} / 7)::float8; e::float8
	date_part({unit}, «{time}¦{date}¦{span}»); date_part('«!second¦epoch¦day»', «!{time}¦{time} - {time}»); ln(abs({float}) + 1)
$$);
CALL define('num', false, $$
	({num} + {num}); ({num} - {num}); ({num} * {num}); ({num} / {num}); ({num} % {num})
	({num} / nullif({num}, 0)); ({int} / nullif({num}, 0)); ({num} / «3¦7.0¦-0.001¦10000»); ({num} % nullif({num}, 0))
	({num} «+¦*» {int}); («-¦@» {num}); «!abs¦sign¦floor¦ceil¦ceiling¦round¦trunc»({num})
	«!round¦trunc»({num}, «0¦1¦2¦-1¦-3¦7¦20¦45¦-45¦g»); {num}::numeric«!(10,2)¦(6)¦(20,4)¦(38,10)¦(50,3)¦(4,3)»
	{int}::numeric; e::numeric; (j ->> 'n')::numeric; CASE WHEN {bool} THEN {num} ELSE 0 END
	pg_catalog.extract({unit}, «{time}¦{date}¦{span}»); extract(«!epoch¦day» FROM «!{date}¦{span}¦{time} - {time}»)
	extract(«!year¦quarter¦month¦week¦day¦dow¦isodow¦doy¦isoyear¦hour¦minute¦second¦epoch» FROM {time})
$$);
CALL define('text', false, $$
	«substr¦substring»({text}, {small}); «substr¦substring»({text}, {small}, {small}); «!left¦right»({text}, {small})
	«lower¦upper»({text} {collation}); «lower¦upper»({text}); «!b¦l¦r»trim({text}); «!b¦l¦r»trim({text}, {literal})
	({text} || {text}); replace({text}, {literal}, {literal}); replace({text}, '«a¦aa¦b/»', '«!é-é¦»'); split_part(x, '«a¦b/»', -«1¦2¦9»); split_part({text}, «{literal}¦'/'¦v», {small})
	{int}::text; {num}::text; {date}::text; ({json} ->> «{key}¦{key}¦{small}¦v»); ({json} #>> {path})
	md5({text}); repeat({text}, 2); lpad({text}, 5); to_char({time}, 'YYYY-MM'); concat({text}, {int})
	regexp_replace({text}, '{regex}', '{replacement}'«¦, 'g'¦, 'gi'»); substring({text} FROM '{regex}')
$$);
CALL define('path', true, $$'{«a¦o,a¦o,o,a¦c,0¦c,-1¦c,1,a¦1¦c, 1¦a,a¦NULL¦»}'::text[]$$);
CALL define('json', false, $$({json} -> «{key}¦{key}¦{small}¦v»); ({json} #> {path})$$);
CALL define('date', false, $${time}::date; ({date} «+¦-» «{small}¦i»)$$);
CALL define('time', false, $$
	{date}::timestamp«!¦tz»; {time}::timestamp«!¦tz»; ({time} AT TIME ZONE {zone})
	date_trunc('«!year¦quarter¦month¦week¦day¦hour¦minute¦second¦milliseconds¦decade»', {time})
	date_trunc({unit}, {time}::timestamptz, {zone}); ({time} «!+¦-» {span}); ({date} «!+¦-» {span})
	date_bin({span}, «!ts, timestamp¦tz, timestamptz» '«1990-01-01 00:00:01¦2020-05-05»')
$$);
CALL define('span', false, $$({time} - {time}); ({time}::time - time '00:00')$$);
CALL define('bool', false, $$
	({int} {cmp} {int}); ({float} {cmp} {float}); ({num} {cmp} {num}); ({num} / 3 {cmp} {num}); ({bool} {cmp} {bool})
	({text} {cmp} {text}); ({text} {cmp} {text} {collation}); (c {cmp} «{literal}¦y::char(6)» «¦{collation}»)
	(«!ts¦tz¦d» {cmp} «!{time}¦{date}»); ({int} BETWEEN -20 AND 100); {int}::int::bool
	({int} «¦NOT» IN (1, 2, «3¦NULL¦g»)); ({num} «¦NOT» IN (0, 1.50, -2)); («{text}¦c» «¦NOT» IN ({literal}, {literal}))
	({text} IN ('a', 'b', 'ab', 'ba', 'aa', 'A', '', 'é', '/', 'a/', 'bb')); ({int} {cmp} «ANY¦ALL» ('{«1,5¦1,NULL¦»}'::int[]))
	({bool} AND {bool}); ({bool} OR {bool}); (NOT {bool}); ({bool} AND {bool} OR {bool} AND {bool})
	({bool} IS «¦NOT» «TRUE¦FALSE¦UNKNOWN»); starts_with({text}, {text}); (i <> 0 AND 1000 / i > 3)
	(«{text}¦c» «¦NOT» «!LIKE¦ILIKE» '{like}' «¦{collation}»); ({text} «LIKE¦ILIKE» «ANY¦ALL» (ARRAY['{like}', '{like}']))
	({text} LIKE v); («{text}¦c» «~¦!~¦~*¦!~*» '{regex}' «¦{collation}»)
	({json} ? «{key}¦v»); ({json} @> '«!{"a": "x1"}¦{"n": 2.0}¦{"b": true, "a": null}¦{"o": {"a": 1}}¦{"o": {}}¦{"c": [1]}¦{}¦[1]¦"a"»')
$$);
INSERT INTO twin.forms SELECT kind, false, replace(template, '?', kind)
FROM unnest('{int,float,num,bool,text,date,time,span,json}'::text[]) kind, unnest(ARRAY[
	'CASE WHEN {bool} THEN {?} «¦WHEN {bool} THEN {?}» «¦ELSE {?}» END',
	'CASE «g¦g % 3» WHEN 1 THEN {?} WHEN 2 THEN {?} ELSE {?} END',
	'CASE «v WHEN ''a'' THEN {?} WHEN ''é''¦g WHEN 1.0» THEN {?} END',
	'coalesce({?}, «¦{?},» {?})', 'nullif({?}, {?})', '«greatest¦least»({?}, «¦{?},» {?})']) template;
INSERT INTO twin.forms SELECT 'bool', false, replace('({?} IS «¦NOT» «NULL¦DISTINCT FROM {?}»)', '?', kind)
FROM unnest('{int,float,num,text,time,json}'::text[]) kind;

CALL define('like', true, $${wild}{wild}; {wild}{wild}{wild}; %{wild}{wild}%; {wild}{wild}{wild}{wild}{wild}«¦¦¦¦¦¦¦\»; %a{wild}b%a{wild}b%«¦a¦_»$$);
CALL define('wild', true, $$%; %; _; a; b; ab; «A¦é¦É¦/¦\_¦\a¦ ¦i»$$);
CALL define('regex', true, $$«¦¦^»{pieces}«¦¦$»; «¦¦^»{pieces}{pieces}«¦¦$»; «{pieces}|{pieces}¦(?i){pieces}¦^{pieces}({pieces}).*$»$$);
CALL define('pieces', true, $${piece}; {piece}{piece}; {piece}{piece}{piece}$$);
CALL define('piece', true, $${atom}; {atom}{times}; {atom}{times}; {group}; {group}«¦{times}»$$);
CALL define('group', true, $$(«¦¦?:»{atom}{times}«¦{atom}¦|{atom}{atom}¦({atom}{times})¦|»); («¦?:»«a|ab¦ab¦^|/¦b|$¦ab|b|a»)$$);
CALL define('atom', true, $$a; a; b; b; .; «/¦\.¦é¦A¦1¦i¦ »; «[ab]¦[^a]¦[^/]¦[a-z]¦[^é]¦\w¦\d¦\S¦[[:upper:]]¦[]a]¦[\W1]»; «a¦b¦.¦a¦b¦.¦a¦b¦.¦\y¦(?=a)¦\1¦\n»$$);
CALL define('times', true, $$*; +; ?; «*¦+¦?¦*¦+¦?¦{2}¦{1,2}¦{0,3}¦{2,}¦{1}¦{0}¦*?¦+?»$$);
CALL define('replacement', true, $$«¦-¦<\1>¦<\1>¦\2|\1¦[\&]¦\3,\2¦\\1\x\»$$);

CREATE INDEX ON twin.forms (kind, is_leaf);
ANALYZE twin.forms;

CREATE FUNCTION twin.spell(template text, depth int) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	found text;
	choices text[];
	at int;
	done text := '';
BEGIN
	LOOP
		found := substring(template FROM '«[^«»]*»');
		EXIT WHEN found IS NULL;
		choices := regexp_split_to_array(btrim(found, '«»'), '¦');
		template := overlay(template PLACING twin.one_of(VARIADIC choices) FROM strpos(template, found) FOR length(found));
	END LOOP;
	LOOP
		found := substring(template FROM '\{[a-z]{3,}\}');
		EXIT WHEN found IS NULL;
		at := strpos(template, found);
		SELECT array_agg(f.template ORDER BY ctid) INTO choices FROM twin.forms f
		WHERE kind = btrim(found, '{}') AND NOT is_leaf AND depth > 0;
		IF choices IS NULL OR random() < 0.3 THEN
			SELECT array_agg(f.template ORDER BY ctid) INTO choices FROM twin.forms f WHERE kind = btrim(found, '{}') AND is_leaf;
		END IF;
		done := done || left(template, at - 1) || format(
			CASE WHEN found ~ 'int|float|num|bool|text|date|time\}|span|json' THEN '(%s)' ELSE '%s' END,
			twin.spell(twin.one_of(VARIADIC choices), depth - 1));
		template := substr(template, at + length(found));
	END LOOP;
	RETURN done || template;
END $$;

-- Keys below 2000 have plain values; up to 2400, also NULLs and larger ones; the rest, extremes too.
CREATE FUNCTION twin.word(length int, letters text) RETURNS text LANGUAGE sql AS $$
	SELECT coalesce(string_agg(substr(letters, 1 + twin.pick(length(letters)), 1), ''), '') FROM generate_series(1, length)
$$;
CREATE FUNCTION twin.value(k int, plain text, large text, extremes text) RETURNS text LANGUAGE sql AS $$
	SELECT CASE WHEN k < 2000 THEN plain WHEN random() < 0.15 THEN NULL
		WHEN k >= 2400 AND random() < 0.5 THEN twin.one_of(VARIADIC string_to_array(extremes, ';'))
		ELSE twin.one_of(plain, large) END
$$;
CREATE FUNCTION twin.digits(whole int, fraction int) RETURNS text LANGUAGE sql AS $$
	SELECT twin.one_of('', '-') || '0' || twin.word(whole, '01234567899') || rtrim('.' || twin.word(fraction, '0123456789059'), '.')
$$;

-- Half of them are within a day of when some zone changes its offset.
CREATE FUNCTION twin.moment(years int) RETURNS text LANGUAGE sql AS $$
	SELECT (CASE WHEN random() < 0.5 THEN timestamp '2010-01-01' + (twin.pick(730 * years) - 365 * years) * interval '1 day'
		ELSE twin.one_of('2024-03-10', '2024-11-03', '2024-10-05', '2018-11-04', '2018-02-17', '2011-12-30', '2023-12-31',
			'2024-02-29', '2024-01-31', '2024-04-14', '1985-12-31', '2024-10-27')::timestamp END +
		(twin.pick(96) - 24) * interval '30 minutes' + twin.pick(2) * twin.pick(1800000000) * interval '1 microsecond')::text
$$;

CALL create_both('t', 'k int PRIMARY KEY, g int, s int2, i int, l int8, r float4, f float8, m numeric(12, 2), u numeric,
	w numeric(36, 6), b bool, x text, y text, v varchar(5), c char(6), e text, d date, ts timestamp, tz timestamptz,
	iv interval, j jsonb', 'buckets = 1');
INSERT INTO heap.t SELECT k,
	value(k, pick(6)::text, '-2', '0')::int,
	value(k, digits(2, 0), digits(4, 0), '32767;-32768;-1;0')::int2,
	value(k, digits(3, 0), digits(9, 0), '2147483647;-2147483648;-1;0')::int,
	value(k, digits(6, 0), digits(pick(19), 0), '9223372036854775807;-9223372036854775808;-1;4294967296')::int8,
	value(k, digits(2, 1), digits(9, 3), 'NaN;Infinity;-Infinity;-0;3e38;1e-44;2147483648;0.5')::float4,
	value(k, digits(3, pick(3)), digits(pick(20), 9), 'NaN;Infinity;-Infinity;-0;1e308;5e-324;9223372036854775807;-32768.5;2.5')::float8,
	value(k, digits(pick(5), 2), digits(10, 2), '9999999999.99;-0.01;0;0.50;-1.50')::numeric,
	value(k, digits(pick(4), pick(4)), digits(pick(12), pick(12)),
		'NaN;Infinity;1e37;-9223372036854775808;1e-38;0.000;170141183460469231731687303715884105727;-0.5;1e60')::numeric,
	value(k, digits(pick(8), 6), digits(pick(30), 6), '-9223372036854.775808;999999999999999999999999999999.999999;0')::numeric,
	value(k, (random() < 0.5)::text, NULL, 't')::bool,
	value(k, word(pick(40), 'aaabbb/.1 AI'), word(pick(50), 'aabb/. é' || letters), E';a\nb;  ;_%\\;' || repeat('ab', 300)),
	value(k, word(pick(7), 'aaabbb/é A1'), word(pick(7), 'ab' || letters), ';I;i'),
	value(k, word(pick(3), 'ab'), one_of('é', 'n', '/', 'A '), ''),
	value(k, word(pick(3), 'ab '), word(pick(7), 'aé '), E'a\t'),
	value(k, digits(pick(5), 0), digits(pick(19), pick(2) * pick(4)), '; 1;+2;1e3;-;.;1.;-.5;-0;32768;-32768;x;NaN;1.2.3'),
	value(k, moment(30), moment(1800), 'infinity;-infinity;4713-01-01 BC;5874897-12-31;0001-01-01;9999-12-31')::date,
	value(k, moment(30), moment(1800), 'infinity;-infinity;4713-01-01 BC;294276-12-31;0001-01-01;0099-12-31;9899-12-31')::timestamp,
	(value(k, moment(30), moment(200), '4713-01-02 BC;294276-12-30;1883-11-18 17:00;9898-06-30') || ' UTC')::timestamptz,
	value(k, pick(100) - 50 || ' hours', format('%s months %s days %s seconds', pick(40) - 20, pick(80) - 40, digits(5, 3)),
		'178000000 years;-2147483648 days;0')::interval,
	value(k, format('{"a": "x%s", "n": %s, "b": %s, "c": [1, {"a": "é"}, null], "o": {"a": %s, "o": {"a": []}}}',
			pick(3), pick(5), (random() < 0.5)::text, digits(1, pick(2))::numeric),
		format('{"a": %s, "b": true, "n": %s, "0": "", "é": {}, "": 1, "c": "%s"}', one_of('null', '{"a": 1}', '[2]'),
			digits(pick(25), 0)::numeric, word(pick(9), 'ab')), '"a";1;null;[];{};["a", 1, [2]];true')::jsonb
FROM generate_series(0, 2599) k,
	LATERAL (SELECT CASE getdatabaseencoding() WHEN 'UTF8' THEN
		convert_from('\xc389c39fc4b0c4b1cea3d096e282acf09f9880', getdatabaseencoding()) ELSE 'ÉßÀ' END) more (letters);
UPDATE heap.t SET tz = 'infinity' WHERE k >= 2400 AND k % 11 = 0;

-- Three row groups, so that each kind of value has its own encodings.
SET txtable.tail_limit = 0;
INSERT INTO tx.t SELECT * FROM heap.t WHERE k < 2000;
INSERT INTO tx.t SELECT * FROM heap.t WHERE k BETWEEN 2000 AND 2399;
INSERT INTO tx.t SELECT * FROM heap.t WHERE k >= 2400;
RESET txtable.tail_limit;
ANALYZE tx.t, heap.t;

CREATE TYPE twin.tally AS (wrong text[], most_gave_rows bool, most_in_engine bool);
CREATE TABLE twin.tried (query text, got text, expected text, in_engine bool) USING heap;

-- An error hides every other row's value, so extremes are mostly tried a few rows at a time.
CREATE PROCEDURE twin.try_expression(kind text, expression text, region int, least_rows int DEFAULT 1)
LANGUAGE plpgsql AS $$
DECLARE
	first int := (ARRAY[twin.pick(1700), 2000, 2400 + twin.pick(190), 1900])[region % 4 + 1];
	count int := CASE WHEN first < 2400 THEN twin.one_of('300', '399') ELSE twin.one_of('1', '3', '10', '200') END;
	rows text := format('t WHERE k BETWEEN %s AND %s%s', first, first + greatest(count, least_rows) - 1,
		twin.one_of('', '', ' AND (g <> 1 OR g IS NULL)'));
	query text := format(CASE
		WHEN kind = 'bool' AND random() < 0.6 THEN twin.one_of('SELECT k FROM %2$s AND %1$s',
			'SELECT sum(k) FILTER (WHERE %s), count(*) FILTER (WHERE NOT %1$s) FROM %s')
		WHEN kind IN ('int', 'num') AND random() < 0.2 THEN 'SELECT g, sum(%s), avg(%1$s), count(%1$s) FROM %s GROUP BY g'
		WHEN random() < 0.2 THEN 'SELECT k, count(x), min(x::text) FROM (SELECT k, %s AS x FROM %s OFFSET 0) s GROUP BY k'
		ELSE 'SELECT k, %s, count(*) FROM %s GROUP BY 1, 2' END, '(' || expression || ')', rows);
	-- Were the planner to see how few the rows are, it would not use the engine.
	ours text := regexp_replace(query, 'k BETWEEN (\d+) AND (\d+)', 'k >= (SELECT \1) AND (k, 0) <= ((SELECT \2), 0)');
	got text;
	expected text;
BEGIN
	PERFORM set_config('TimeZone', twin.one_of('UTC', 'America/New_York', 'Australia/Lord_Howe', 'America/Sao_Paulo',
		'Pacific/Apia', 'Africa/Casablanca', '<+0545>-05:45'), true);
	expected := twin.answer('heap', query);
	got := twin.answer('tx', ours);
	INSERT INTO twin.tried VALUES (current_setting('TimeZone') || ': ' || query, got, expected,
		CASE WHEN got NOT LIKE 'error%' AND random() < 0.1 THEN
			twin.fast_paths(ours) LIKE '%Aggregate%' OR query NOT LIKE '%count%' AND twin.how(ours) NOT LIKE '%row%' END);
END $$;

-- Of two bad rows, either may be met first.
CREATE FUNCTION twin.take_tally() RETURNS twin.tally LANGUAGE sql AS $$
	WITH tried AS (DELETE FROM twin.tried RETURNING *)
	SELECT array_agg(twin.complaint(query, got, expected)) FILTER (WHERE got LIKE 'error 42601%' OR got LIKE 'error 42883%' OR
			got <> expected AND NOT (got ~ '^error (22|0A)' AND expected ~ '^error (22|0A)' AND query !~ 'BETWEEN (\d+) AND \1')),
		avg((got NOT LIKE 'error%')::int) > 0.6, avg(in_engine::int) > 0.8
	FROM tried
$$;

CREATE FUNCTION twin.try_each_form(rounds int) RETURNS twin.tally LANGUAGE plpgsql AS $$
DECLARE
	form record;
	expression text;
BEGIN
	FOR form IN SELECT kind, template, round FROM twin.forms, generate_series(0, rounds - 1) round
		WHERE NOT is_leaf ORDER BY ctid, round
	LOOP
		-- One without a column would only be folded by the planner.
		LOOP
			expression := twin.spell(form.template, 0);
			EXIT WHEN regexp_replace(expression, $r$'[^']*'$r$, '', 'g') ~ '\m([a-z]|ts|tz|iv)\M';
		END LOOP;
		CALL twin.try_expression(form.kind, expression, form.round);
	END LOOP;
	RETURN twin.take_tally();
END $$;

CREATE FUNCTION twin.try_nested(count int) RETURNS twin.tally LANGUAGE plpgsql AS $$
DECLARE
	kind text;
BEGIN
	FOR i IN 1 .. count LOOP
		kind := twin.one_of('int', 'float', 'num', 'num', 'bool', 'bool', 'bool', 'text', 'text', 'date', 'time', 'json');
		CALL twin.try_expression(kind, twin.spell('{' || kind || '}', 2 + twin.pick(2)), i);
	END LOOP;
	RETURN twin.take_tally();
END $$;

CREATE FUNCTION twin.try_patterns(count int) RETURNS twin.tally LANGUAGE plpgsql AS $$
BEGIN
	FOR i IN 1 .. count LOOP
		CALL twin.try_expression('text', twin.spell(twin.one_of(
			$t$«x¦y» «LIKE¦ILIKE» '{like}' «¦{collation}»$t$,
			$t$««x¦y» «~¦~*» '{regex}' «¦{collation}»¦regexp_like(y, '{regex}', '«i¦c¦n¦g»')¦y SIMILAR TO '{like}'»$t$,
			$t$«substring¦substring¦regexp_substr»(«x¦y», '{regex}')$t$,
			$t$regexp_replace(«x¦y», '{regex}', '{replacement}'«¦, 'g'¦, 'gi'»)$t$,
			$t$regexp_replace(«x¦y», '«¦^»{pieces}({pieces}){pieces}«¦$»', '<\1|\2|\3>'«¦, 'g'»)$t$), 0), i, 200);
	END LOOP;
	RETURN twin.take_tally();
END $$;
