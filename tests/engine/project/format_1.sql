-- A project as Evidia 0.1 saved it. Every later release must open it whole, so never change this file.
PRAGMA application_id = 1165388132;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE annotation (
    id INTEGER PRIMARY KEY,
    image_id INTEGER NOT NULL REFERENCES image ON DELETE CASCADE,
    uuid TEXT NOT NULL,
    position INTEGER NOT NULL, -- The drawing order; the same in all versions of an object.
    added_by INTEGER NOT NULL REFERENCES history,
    removed_by INTEGER REFERENCES history, -- NULL in the current version.
    shape TEXT NOT NULL,
    label TEXT,
    name TEXT NOT NULL,
    note TEXT NOT NULL,
    colour TEXT,
    locked INTEGER NOT NULL,
    origin TEXT NOT NULL,
    geometry BLOB NOT NULL -- WKB, in level-0 pixels.
);
INSERT INTO "annotation" VALUES(1,1,'a',1,9,NULL,'area','粘液','nest','a note','#010203',1,'x.json',X'010300000002000000050000000000000000000000000000000000000000000000000000000000000000003E400000000000003E400000000000003E400000000000003E40000000000000000000000000000000000000000000000000050000000000000000003440000000000000344000000000000024400000000000003440000000000000244000000000000024400000000000003440000000000000244000000000000034400000000000003440');
INSERT INTO "annotation" VALUES(2,1,'b',2,9,10,'line',NULL,'','',NULL,0,'',X'0102000000020000000000000000000000000000000000000000000000000008400000000000001040');
INSERT INTO "annotation" VALUES(3,1,'c',3,9,11,'points','benign','','',NULL,0,'',X'0104000000020000000101000000000000000000F83F0000000000000040010100000000000000000008400000000000001040');
INSERT INTO "annotation" VALUES(4,1,'b',2,10,NULL,'line',NULL,'margin','',NULL,0,'',X'0102000000020000000000000000000000000000000000000000000000000008400000000000001040');
INSERT INTO "annotation" VALUES(5,1,'c',3,12,NULL,'points','benign','','',NULL,0,'',X'0104000000020000000101000000000000000000F83F0000000000000040010100000000000000000008400000000000001040');
CREATE TABLE annotation_class (
    name TEXT PRIMARY KEY NOT NULL,
    colour TEXT NOT NULL,
    position INTEGER NOT NULL
);
INSERT INTO "annotation_class" VALUES('benign','#0072b2',1);
INSERT INTO "annotation_class" VALUES('malignant','#d55e00',2);
INSERT INTO "annotation_class" VALUES('stroma','#009e73',3);
INSERT INTO "annotation_class" VALUES('necrosis','#000000',4);
INSERT INTO "annotation_class" VALUES('inflammation','#56b4e9',5);
INSERT INTO "annotation_class" VALUES('artefact','#f0e442',6);
INSERT INTO "annotation_class" VALUES('粘液','#123456',7);
CREATE TABLE explanation (
    run_id INTEGER NOT NULL,
    number INTEGER NOT NULL,
    data BLOB NOT NULL,
    PRIMARY KEY (run_id, number),
    FOREIGN KEY (run_id, number) REFERENCES tile ON DELETE CASCADE
);
INSERT INTO "explanation" VALUES(1,0,X'00776879');
CREATE TABLE history (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    at TEXT NOT NULL,
    author TEXT NOT NULL,
    subject TEXT NOT NULL, -- annotations, choices, verdicts, image, case, class or profile.
    description TEXT NOT NULL,
    image_id INTEGER REFERENCES image ON DELETE CASCADE,
    case_id INTEGER, -- Not a foreign key: it outlives the case, so that its rows can still be found.
    undoes INTEGER REFERENCES history
);
INSERT INTO "history" VALUES(1,'2026-12-25T18:58:07.143+00:00','Dr Ng','case','Add case B-24-17',NULL,1,NULL);
INSERT INTO "history" VALUES(2,'2026-12-25T18:58:07.147+00:00','Dr Ng','image','Add field.bmp',1,NULL,NULL);
INSERT INTO "history" VALUES(3,'2026-12-25T18:58:07.150+00:00','Dr Ng','image','Add table.csv',2,NULL,NULL);
INSERT INTO "history" VALUES(4,'2026-12-25T18:58:07.151+00:00','Dr Ng','image','Add old.csv',3,NULL,NULL);
INSERT INTO "history" VALUES(5,'2026-12-25T18:58:07.152+00:00','Dr Ng','image','Remove from the project',3,NULL,NULL);
INSERT INTO "history" VALUES(6,'2026-12-25T18:58:07.153+00:00','Dr Ng','image','Label malignant',1,NULL,NULL);
INSERT INTO "history" VALUES(7,'2026-12-25T18:58:07.154+00:00','Dr Ng','class','Add class 粘液',NULL,NULL,NULL);
INSERT INTO "history" VALUES(8,'2026-12-25T18:58:07.154+00:00','Dr Ng','profile','Set microscope 40× to 0.25 µm a pixel',NULL,NULL,NULL);
INSERT INTO "history" VALUES(9,'2026-12-25T18:58:07.157+00:00','Dr Ng','annotations','Draw',1,NULL,NULL);
INSERT INTO "history" VALUES(10,'2026-12-25T18:58:07.159+00:00','Dr Ng','annotations','Rename',1,NULL,NULL);
INSERT INTO "history" VALUES(11,'2026-12-25T18:58:07.160+00:00','Dr Ng','annotations','Delete',1,NULL,NULL);
INSERT INTO "history" VALUES(12,'2026-12-25T18:58:07.161+00:00','Dr Ng','annotations','Undo: Delete',1,NULL,11);
CREATE TABLE image (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    case_id INTEGER REFERENCES specimen ON DELETE SET NULL,
    name TEXT NOT NULL,
    kind TEXT NOT NULL,
    label TEXT,
    set_mpp REAL,
    removed INTEGER NOT NULL DEFAULT 0,
    path TEXT NOT NULL,
    relative_path TEXT, -- From the project's folder, with slashes; NULL on another drive.
    size INTEGER NOT NULL,
    modified_ns INTEGER NOT NULL,
    fingerprint TEXT NOT NULL,
    info TEXT NOT NULL -- JSON: what the file says of itself.
);
INSERT INTO "image" VALUES(1,1,'field.bmp','tissue','malignant',0.25,0,'/lab/field.bmp','../field.bmp',9270,1798225087128242094,'d5c97db080109a2f4b0d314ec89e1b318fc8c23fe4e756b89fe0308773800494','{"width": 64, "height": 48, "bounds": {"x": 0, "y": 0, "width": 64, "height": 48}, "mpp": null, "is_slide": false, "objective": null, "synthetic": false}');
INSERT INTO "image" VALUES(2,NULL,'table.csv','records',NULL,NULL,0,'/lab/table.csv','../table.csv',4,1798225087128498975,'309b0e45a73d3fc5325e2b6ed0a01ef8b9cde6b05a5633c1f893f970d52bfddc','{"width": 0, "height": 0, "bounds": {"x": 0, "y": 0, "width": 0, "height": 0}, "mpp": null, "is_slide": false, "objective": null, "synthetic": false}');
INSERT INTO "image" VALUES(3,NULL,'old.csv','records',NULL,NULL,1,'/lab/old.csv','../old.csv',2,1798225087128605935,'0263829989b6fd954f72baaf2fc64bc2e2f01d692d4de72986ea808f6e99813f','{"width": 0, "height": 0, "bounds": {"x": 0, "y": 0, "width": 0, "height": 0}, "mpp": null, "is_slide": false, "objective": null, "synthetic": false}');
CREATE TABLE choice (
    id INTEGER PRIMARY KEY,
    image_id INTEGER REFERENCES image ON DELETE CASCADE, -- NULL for the project's own.
    key TEXT NOT NULL,
    value TEXT NOT NULL, -- JSON.
    added_by INTEGER NOT NULL REFERENCES history,
    removed_by INTEGER REFERENCES history
);
CREATE INDEX choice_current ON choice (image_id, key) WHERE removed_by IS NULL;
CREATE INDEX choice_added ON choice (added_by);
CREATE INDEX choice_removed ON choice (removed_by) WHERE removed_by IS NOT NULL;
INSERT INTO "choice" VALUES(1,2,'label column','"diagnosis"',1,NULL);
CREATE TABLE profile (name TEXT PRIMARY KEY NOT NULL, mpp REAL NOT NULL);
INSERT INTO "profile" VALUES('40×',0.25);
CREATE TABLE run (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    image_id INTEGER NOT NULL REFERENCES image ON DELETE CASCADE,
    key TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    model_id TEXT NOT NULL,
    plan TEXT NOT NULL, -- JSON.
    total INTEGER NOT NULL,
    started TEXT NOT NULL,
    turn INTEGER NOT NULL, -- Highest in the image's latest run. Clocks can be set back; this cannot.
    UNIQUE (image_id, key)
);
INSERT INTO "run" VALUES(1,1,'key','d5c97db080109a2f4b0d314ec89e1b318fc8c23fe4e756b89fe0308773800494','ab12','{"side": 32}',2,'2026-12-25T18:58:07.162+00:00',1);
CREATE TABLE signature (
    case_id INTEGER NOT NULL REFERENCES specimen,
    number INTEGER NOT NULL,
    added_by INTEGER NOT NULL REFERENCES history,
    signer TEXT NOT NULL, -- As it was typed.
    at TEXT NOT NULL,
    utc_offset INTEGER NOT NULL, -- Minutes, where it was signed, so that the time prints the same anywhere.
    text TEXT NOT NULL,
    digest TEXT NOT NULL, -- Of this row and the one before it: see `engine.project.signing`.
    content BLOB NOT NULL, -- The frozen words and pictures. It states its own format.
    PRIMARY KEY (case_id, number)
);
INSERT INTO "signature" VALUES(1,0,12,'Dr Ng','2026-12-25T18:58:07.162+00:00',480,'Benign.','c5da0941bdebaa1b1fca07520fc877ae73a57da3aea22ef48f4704008ae7b5e1',X'0066726F7A656E');
CREATE TABLE specimen (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    accession TEXT NOT NULL UNIQUE COLLATE NOCASE,
    patient TEXT NOT NULL,
    site TEXT NOT NULL,
    side TEXT NOT NULL,
    collected TEXT
);
INSERT INTO "specimen" VALUES(1,'B-24-17','Müller','breast','left','2024-02-29');
CREATE TABLE tile (
    run_id INTEGER NOT NULL REFERENCES run ON DELETE CASCADE,
    number INTEGER NOT NULL,
    x INTEGER NOT NULL,
    y INTEGER NOT NULL,
    width INTEGER NOT NULL,
    height INTEGER NOT NULL,
    status TEXT NOT NULL,
    probabilities TEXT NOT NULL, -- JSON.
    tissue_share REAL NOT NULL,
    note TEXT NOT NULL,
    PRIMARY KEY (run_id, number)
) WITHOUT ROWID;
INSERT INTO "tile" VALUES(1,0,0,0,32,32,'ok','{"malignant": 0.9}',0.5,'');
CREATE TABLE view_state (key TEXT PRIMARY KEY NOT NULL, value TEXT NOT NULL);
INSERT INTO "view_state" VALUES('view','{"zoom": 2}');
CREATE UNIQUE INDEX image_name ON image (name) WHERE NOT removed;
CREATE INDEX image_fingerprint ON image (fingerprint);
CREATE INDEX history_image ON history (image_id);
CREATE INDEX history_undoes ON history (undoes) WHERE undoes IS NOT NULL;
CREATE UNIQUE INDEX annotation_current ON annotation (image_id, position) WHERE removed_by IS NULL;
CREATE INDEX annotation_uuid ON annotation (image_id, uuid);
CREATE INDEX annotation_added ON annotation (added_by);
CREATE INDEX annotation_removed ON annotation (removed_by) WHERE removed_by IS NOT NULL;
CREATE TRIGGER signed_case_stays BEFORE DELETE ON specimen
WHEN EXISTS (SELECT 1 FROM signature WHERE case_id = OLD.id)
BEGIN SELECT RAISE(ABORT, 'a case with a signed report cannot be removed'); END;

CREATE TABLE reviewer (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL,
    key TEXT NOT NULL UNIQUE -- The name without its letter case, which SQLite only knows for ASCII.
);

-- Where a cell, a tile or a table's row is. It belongs to no run, so what refers to it survives re-analysis.
CREATE TABLE anchor (
    id INTEGER PRIMARY KEY,
    image_id INTEGER NOT NULL REFERENCES image ON DELETE CASCADE,
    kind TEXT NOT NULL,
    x REAL NOT NULL,
    y REAL NOT NULL,
    width INTEGER NOT NULL,
    height INTEGER NOT NULL,
    number INTEGER NOT NULL, -- Of a table's row, from 0.
    content TEXT NOT NULL, -- A digest of that row.
    UNIQUE (image_id, kind, x, y, width, height, number, content)
);

CREATE TABLE round (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    reviewer_id INTEGER NOT NULL REFERENCES reviewer,
    kind TEXT NOT NULL,
    queue TEXT NOT NULL,
    blind INTEGER NOT NULL,
    started TEXT NOT NULL,
    ended TEXT -- NULL while it can be resumed.
);

CREATE TABLE round_item (
    round_id INTEGER NOT NULL REFERENCES round,
    position INTEGER NOT NULL,
    anchor_id INTEGER NOT NULL REFERENCES anchor ON DELETE CASCADE,
    reason TEXT NOT NULL,
    chance REAL, -- Of being drawn, for an item of the random share.
    skipped INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (round_id, position)
) WITHOUT ROWID;

-- A row is one version of a reviewer's verdict; see `annotation`.
CREATE TABLE verdict (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    anchor_id INTEGER NOT NULL REFERENCES anchor ON DELETE CASCADE,
    reviewer_id INTEGER NOT NULL REFERENCES reviewer,
    added_by INTEGER NOT NULL REFERENCES history,
    removed_by INTEGER REFERENCES history,
    at TEXT NOT NULL,
    label TEXT NOT NULL,
    note TEXT NOT NULL,
    details TEXT NOT NULL, -- JSON: a cell's findings and outlines.
    said TEXT NOT NULL, -- JSON: the model's answer then, or null.
    blind INTEGER NOT NULL,
    chance REAL,
    round_id INTEGER REFERENCES round,
    settles INTEGER NOT NULL,
    origin TEXT NOT NULL
);
CREATE INDEX verdict_anchor ON verdict (anchor_id);

CREATE TABLE flag (
    id INTEGER PRIMARY KEY,
    anchor_id INTEGER NOT NULL REFERENCES anchor ON DELETE CASCADE,
    reviewer_id INTEGER NOT NULL REFERENCES reviewer,
    added_by INTEGER NOT NULL REFERENCES history,
    removed_by INTEGER REFERENCES history,
    note TEXT NOT NULL
);
CREATE INDEX flag_anchor ON flag (anchor_id);
INSERT INTO "reviewer" VALUES(1,'Reviewer A','reviewer a');
INSERT INTO "anchor" VALUES(1,1,'tissue',0.0,0.0,32,32,0,'');
INSERT INTO "round" VALUES(1,1,'tissue','teach',1,'2026-01-02T03:04:05.000+00:00',NULL);
INSERT INTO "round_item" VALUES(1,0,1,'random',0.5,0);
INSERT INTO "verdict" VALUES(1,1,1,12,NULL,'2026-01-02T03:04:06.000+00:00','benign','adenosis','{"findings": {}, "nucleus": [], "cytoplasm": []}','{"label": "malignant", "status": "ok", "probabilities": {"malignant": 0.9}, "model": "Starter", "model_id": "ab12", "version": 1, "confirmed": "malignant", "rc": null, "arc": null, "rr": null, "arr": null, "findings": {}}',1,0.5,1,0,'');
INSERT INTO "flag" VALUES(1,1,1,12,NULL,'unsure');
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('specimen',1);
INSERT INTO "sqlite_sequence" VALUES('history',12);
INSERT INTO "sqlite_sequence" VALUES('image',3);
INSERT INTO "sqlite_sequence" VALUES('run',1);
INSERT INTO "sqlite_sequence" VALUES('reviewer',1);
INSERT INTO "sqlite_sequence" VALUES('round',1);
INSERT INTO "sqlite_sequence" VALUES('verdict',1);
COMMIT;
