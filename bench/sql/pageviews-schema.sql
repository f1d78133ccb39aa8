CREATE TABLE hits (
    WatchID bigint, CounterID int, EventDate date, EventTime timestamp, UserID bigint, ClientIP int,
    RegionID int, URL text, Referer text, Title text, SearchPhrase text, SearchEngineID smallint,
    AdvEngineID smallint, TraficSourceID smallint, MobilePhone smallint, MobilePhoneModel text,
    ResolutionWidth smallint, WindowClientWidth smallint, WindowClientHeight smallint,
    IsRefresh smallint, IsLink smallint, IsDownload smallint, DontCountHits smallint,
    URLHash bigint, RefererHash bigint,
    PRIMARY KEY (CounterID, EventDate, UserID, EventTime, WatchID));
