BEGIN TRANSACTION;
CREATE TABLE deliveries (
	number INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	webhook TEXT, 
	id TEXT, 
	body TEXT, 
	error TEXT, 
	created FLOAT, 
	due FLOAT, 
	attempts INTEGER
);
CREATE TABLE facts (
	name TEXT NOT NULL, 
	value TEXT, 
	PRIMARY KEY (name)
);
INSERT INTO "facts" VALUES('instance','"74d94bbd"');
INSERT INTO "facts" VALUES('claims on home','{"often": {"bakes": ["ee8f84682341b1c9"], "jobs": [], "refused": null}}');
CREATE TABLE jobs (
	number INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	id TEXT, 
	kind TEXT, 
	world TEXT, 
	state TEXT, 
	schedule TEXT, 
	idempotency_key TEXT, 
	settled INTEGER, 
	document TEXT, 
	UNIQUE (id), 
	UNIQUE (idempotency_key)
);
INSERT INTO "jobs" VALUES(1,'48ef223a-3524-47ed-9de3-05fb9185b176','bake','home','queued',NULL,NULL,0,'{"id":"48ef223a-3524-47ed-9de3-05fb9185b176","kind":"bake","world":"home","state":"queued","request":{"world":"home","recipe":"island","set":{"size":32},"discard_changes":false,"keep_changes":true,"moved_edits":"carry","runner":"local"},"schedule":null,"flow_run_id":null,"created":"2026-12-30T01:45:52.556828Z","started":null,"finished":null,"attempts":0,"cancelling":false,"stages":[],"result":null,"error":null,"idempotency_key":null,"keep_revisions":null,"asked":null,"detached":false,"dispatched":false,"worker":null,"submitter":null,"beats":0,"crashes":0,"false_starts":0,"publishing":false,"settled":false}');
CREATE TABLE logs (
	number INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	job TEXT, 
	time TEXT, 
	level TEXT, 
	message TEXT
);
INSERT INTO "logs" VALUES(1,'48ef223a-3524-47ed-9de3-05fb9185b176','2026-12-30T01:45:52.623131+00:00','info','Queued.');
CREATE TABLE receipts (
	world TEXT NOT NULL, 
	"key" TEXT NOT NULL, 
	request TEXT, 
	reply TEXT, 
	time FLOAT, 
	PRIMARY KEY (world, "key")
);
INSERT INTO "receipts" VALUES('home','0027f19fbb55f7fe14eb007cf55002b9','304470c6b313a9c791eb12854fc2de18','{"revision":2,"chunks":[[0,6,0]],"voxels":1,"at_rest":true,"pending":0,"ticks":0,"spilled":0,"renewed":0,"repeats":false,"frames":[]}',1.79859515211261034007e+09);
CREATE TABLE revisions (
	world TEXT NOT NULL, 
	number BIGINT NOT NULL, 
	fingerprint TEXT, 
	PRIMARY KEY (world, number)
);
INSERT INTO "revisions" VALUES('home',2,'16bca59c6b3882a4');
CREATE TABLE schedules (
	name TEXT NOT NULL, 
	document TEXT, 
	PRIMARY KEY (name)
);
INSERT INTO "schedules" VALUES('often','{"cron":null,"timezone":"UTC","interval":3600.0,"job":{"world":"home","set":{"size":32},"keep_changes":true,"moved_edits":"carry"},"fresh_seed":false,"keep_revisions":10,"paused":true,"name":"often","source":"api","created":"2026-12-30T01:45:52.519766Z","error":null}');
CREATE TABLE webhooks (
	name TEXT NOT NULL, 
	document TEXT, 
	PRIMARY KEY (name)
);
CREATE TABLE worldbake_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT worldbake_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "worldbake_version" VALUES('3');
CREATE INDEX jobs_by_settled ON jobs (settled);
CREATE INDEX logs_by_job ON logs (job);
CREATE INDEX deliveries_by_webhook ON deliveries (webhook, due);
CREATE INDEX receipts_by_time ON receipts (time);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('jobs',1);
INSERT INTO "sqlite_sequence" VALUES('logs',1);
COMMIT;
