\echo Use "ALTER EXTENSION txtable UPDATE TO '1.1'" to load this file. \quit

-- CREATE EXTENSION runs txtable--1.0.sql and then this file.  Users' views stand on the objects of
-- 1.0, so none of those is dropped here or changes its columns.
