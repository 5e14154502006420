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
INSERT INTO "deliveries" VALUES(1,'game','msg_81c41e2fded7d05ed336ee4251d17488','{"type": "job.completed", "timestamp": "2026-12-29T23:38:41.636227+00:00", "data": {"id": "86be340e-1258-4fb8-9542-111b293463c1", "kind": "bake", "world": "home", "state": "completed", "schedule": null, "finished": "2026-12-29T23:38:41.635286Z", "result": {"revision": 1}, "error": null}}','it cannot be reached: ConnectError',1.79858752163696336738e+09,1.79858753897764873505e+09,4);
CREATE TABLE facts (
	name TEXT NOT NULL, 
	value TEXT, 
	PRIMARY KEY (name)
);
INSERT INTO "facts" VALUES('instance','"8741acd7"');
INSERT INTO "facts" VALUES('last revision told of home','1');
INSERT INTO "facts" VALUES('dispatcher','{"name": "49fcd59f2391", "until": 1798587541.0933151, "workers": 1}');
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
INSERT INTO "jobs" VALUES(1,'86be340e-1258-4fb8-9542-111b293463c1','bake','home','completed',NULL,NULL,1,'{"id":"86be340e-1258-4fb8-9542-111b293463c1","kind":"bake","world":"home","state":"completed","request":{"world":"home","recipe":"island","set":{"size":32,"voxels.bare":true},"discard_changes":false},"schedule":null,"flow_run_id":"7e55643a-b117-449c-94f7-40bcd644082d","created":"2026-12-29T23:38:00.879942Z","started":"2026-12-29T23:38:38.429945Z","finished":"2026-12-29T23:38:41.635286Z","attempts":1,"cancelling":false,"stages":[{"stage":"landscape","done":1,"total":1,"reused":0,"seconds":0.9},{"stage":"network","done":1,"total":1,"reused":0,"seconds":0.388},{"stage":"setting","done":1,"total":1,"reused":0,"seconds":0.101},{"stage":"works","done":1,"total":1,"reused":0,"seconds":0.028},{"stage":"regions","done":1,"total":1,"reused":0,"seconds":0.251},{"stage":"clearings","done":1,"total":1,"reused":0,"seconds":0.025},{"stage":"settle","done":1,"total":1,"reused":0,"seconds":0.025},{"stage":"publish","done":1,"total":1,"reused":0,"seconds":0.184}],"result":{"revision":1},"error":null,"idempotency_key":null,"keep_revisions":null,"asked":null,"detached":false,"dispatched":true,"worker":"39cc657660e37e2a","beats":0,"crashes":0,"false_starts":0,"publishing":true,"settled":true}');
INSERT INTO "jobs" VALUES(2,'18c6f066-7022-410e-b0fb-2add85695992','bake','home','running',NULL,'bake-1',0,'{"id":"18c6f066-7022-410e-b0fb-2add85695992","kind":"bake","world":"home","state":"running","request":{"world":"home","recipe":"island","set":{"size":32,"voxels.bare":true,"seed":2},"discard_changes":false},"schedule":null,"flow_run_id":"bf49c891-b3b6-4565-9332-7b91a69afd85","created":"2026-12-29T23:38:41.702829Z","started":"2026-12-29T23:38:45.342012Z","finished":null,"attempts":1,"cancelling":false,"stages":[],"result":null,"error":null,"idempotency_key":"bake-1","keep_revisions":null,"asked":null,"detached":false,"dispatched":true,"worker":"b8133dcf07d3241d","beats":0,"crashes":0,"false_starts":0,"publishing":false,"settled":false}');
INSERT INTO "jobs" VALUES(3,'8c30ec6d-4055-4428-9f3c-d56e368f9f59','export','home','queued',NULL,'export-1',0,'{"id":"8c30ec6d-4055-4428-9f3c-d56e368f9f59","kind":"export","world":"home","state":"queued","request":{"format":"tiles","window":null,"mapping":null,"endless":null,"tile_size":null,"step":null,"world":"home"},"schedule":null,"flow_run_id":"ef244518-3d59-4979-b59b-575a98513289","created":"2026-12-29T23:38:45.409935Z","started":null,"finished":null,"attempts":0,"cancelling":false,"stages":[],"result":null,"error":null,"idempotency_key":"export-1","keep_revisions":null,"asked":null,"detached":false,"dispatched":false,"worker":null,"beats":0,"crashes":0,"false_starts":0,"publishing":false,"settled":false}');
INSERT INTO "jobs" VALUES(4,'01a2c42b-ab9d-701a-acc0-a6977e75ff3f','bake','home','queued','often',NULL,0,'{"id":"01a2c42b-ab9d-701a-acc0-a6977e75ff3f","kind":"bake","world":"home","state":"queued","request":{"world":"home","recipe":"island","set":{"size":32,"voxels.bare":true,"seed":6051940274157809},"discard_changes":false},"schedule":"often","flow_run_id":"01a2c42b-ab9d-701a-acc0-a6977e75ff3f","created":"2026-12-29T23:38:51.116115Z","started":null,"finished":null,"attempts":0,"cancelling":false,"stages":[],"result":null,"error":null,"idempotency_key":null,"keep_revisions":10,"asked":{"world":"home","recipe":"island","set":{"size":32,"voxels.bare":true},"discard_changes":false},"detached":false,"dispatched":true,"worker":null,"beats":0,"crashes":0,"false_starts":0,"publishing":false,"settled":false}');
CREATE TABLE logs (
	number INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	job TEXT, 
	time TEXT, 
	level TEXT, 
	message TEXT
);
INSERT INTO "logs" VALUES(1,'86be340e-1258-4fb8-9542-111b293463c1','2026-12-29T23:38:01.395659+00:00','info','Queued.');
INSERT INTO "logs" VALUES(2,'86be340e-1258-4fb8-9542-111b293463c1','2026-12-29T23:38:38.440811+00:00','info','job running');
INSERT INTO "logs" VALUES(3,'86be340e-1258-4fb8-9542-111b293463c1','2026-12-29T23:38:40.431096+00:00','info','landscape: baked (landscape-3fde07ebcb0135317747f9c6)');
INSERT INTO "logs" VALUES(4,'86be340e-1258-4fb8-9542-111b293463c1','2026-12-29T23:38:40.825408+00:00','info','network: baked (network-4c18af7bd49682208ab25996)');
INSERT INTO "logs" VALUES(5,'86be340e-1258-4fb8-9542-111b293463c1','2026-12-29T23:38:40.943657+00:00','info','setting: baked (setting-cedd3c7d46dec9dce5eebce8)');
INSERT INTO "logs" VALUES(6,'86be340e-1258-4fb8-9542-111b293463c1','2026-12-29T23:38:40.982253+00:00','info','works: baked (works-665b03d991c079f2cbbb47d2)');
INSERT INTO "logs" VALUES(7,'86be340e-1258-4fb8-9542-111b293463c1','2026-12-29T23:38:41.234964+00:00','info','region 0,0: baked (regions-5bd1aacc23daeb854caab90e-0_0)');
INSERT INTO "logs" VALUES(8,'86be340e-1258-4fb8-9542-111b293463c1','2026-12-29T23:38:41.267970+00:00','info','clearings: baked (clearings-60d38e24f173e95e7a31fab5)');
INSERT INTO "logs" VALUES(9,'86be340e-1258-4fb8-9542-111b293463c1','2026-12-29T23:38:41.295369+00:00','info','settle: baked (settle-efd8c5d99a361a0d5b53c5b1)');
INSERT INTO "logs" VALUES(10,'86be340e-1258-4fb8-9542-111b293463c1','2026-12-29T23:38:41.483237+00:00','info','publish: baked (publish-cc0ec9b2cc568537e6a4d2a3)');
INSERT INTO "logs" VALUES(11,'86be340e-1258-4fb8-9542-111b293463c1','2026-12-29T23:38:41.643964+00:00','info','job completed');
INSERT INTO "logs" VALUES(12,'18c6f066-7022-410e-b0fb-2add85695992','2026-12-29T23:38:41.723801+00:00','info','Queued.');
INSERT INTO "logs" VALUES(13,'18c6f066-7022-410e-b0fb-2add85695992','2026-12-29T23:38:45.347951+00:00','info','job running');
INSERT INTO "logs" VALUES(14,'8c30ec6d-4055-4428-9f3c-d56e368f9f59','2026-12-29T23:38:45.438470+00:00','info','Queued.');
INSERT INTO "logs" VALUES(15,'01a2c42b-ab9d-701a-acc0-a6977e75ff3f','2026-12-29T23:38:51.119071+00:00','info','Queued.');
CREATE TABLE revisions (
	world TEXT NOT NULL, 
	number BIGINT NOT NULL, 
	fingerprint TEXT, 
	PRIMARY KEY (world, number)
);
INSERT INTO "revisions" VALUES('home',1,'5819a943f0537ef9');
CREATE TABLE schedules (
	name TEXT NOT NULL, 
	document TEXT, 
	PRIMARY KEY (name)
);
INSERT INTO "schedules" VALUES('often','{"cron":null,"timezone":"UTC","interval":5.0,"job":{"world":"home","set":{"size":32,"voxels.bare":true}},"fresh_seed":true,"keep_revisions":10,"paused":true,"name":"often","source":"api","created":"2026-12-29T23:38:45.506869Z","error":null}');
CREATE TABLE webhooks (
	name TEXT NOT NULL, 
	document TEXT, 
	PRIMARY KEY (name)
);
INSERT INTO "webhooks" VALUES('game','{"url":"http://127.0.0.1:58111/hook","secret":"whsec_AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA","events":["job.completed"],"worlds":null}');
CREATE TABLE worldbake_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT worldbake_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "worldbake_version" VALUES('2');
CREATE INDEX jobs_by_settled ON jobs (settled);
CREATE INDEX logs_by_job ON logs (job);
CREATE INDEX deliveries_by_webhook ON deliveries (webhook, due);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('jobs',4);
INSERT INTO "sqlite_sequence" VALUES('logs',15);
INSERT INTO "sqlite_sequence" VALUES('deliveries',1);
COMMIT;
