package conformance

import (
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	"github.com/housekeep-sql/housekeep/result"
)

const archiveRule = "retention:\n  - {tables: events, date_column: seen, keep: 30 days, archive: true}"

// archiveEvents makes n rows. Those with odd ids have expired.
func archiveEvents(w *world, n int) {
	w.exec("CREATE TABLE events (id int PRIMARY KEY, seen {timestamp}, note varchar(40))")
	w.fill("events", n, "i, NULL, 'first'")
	w.exec("UPDATE events SET seen = '2024-01-01 00:00:00' WHERE id % 2 = 1", "UPDATE events SET seen = '2024-05-31 00:00:00' WHERE id % 2 = 0")
	w.policy("archive: {url: archive}\n" + archiveRule)
}

// archiveFiles lists what lies in the archive folder and has this ending.
func archiveFiles(w *world, ending string) (paths []string) {
	_ = filepath.WalkDir(filepath.Join(w.dir, "archive"), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && strings.HasSuffix(path, ending) {
			paths = append(paths, path)
		}
		return nil
	})
	return paths
}

// archiveWantListed requires that the folder has exactly the listed files and their manifests, with so many rows.
func archiveWantListed(w *world, rows int64) {
	w.t.Helper()
	w.wantCount("{audit archives} WHERE state <> 'stored'", 0)
	if got := w.Int(w.t, w.sql("SELECT COALESCE(SUM(row_count), 0) FROM {audit archives}")); got != rows {
		w.t.Errorf("the listed files have %d rows, want %d", got, rows)
	}
	listed := int(w.count("{audit archives}"))
	if all := archiveFiles(w, ""); len(all) != 2*listed || len(archiveFiles(w, ".parquet")) != listed {
		w.t.Errorf("%d files are listed, and the folder has %q", listed, all)
	}
}

func TestArchiveAndRestore(t *testing.T) {
	each(t, func(w *world) {
		archiveEvents(w, 100)
		const all = "SELECT * FROM events ORDER BY id"
		before := w.rows(all)
		w.ok("plan", night).wantStep("events", result.ActionArchive, result.StepPlanned, 50)
		if files := archiveFiles(w, ""); files != nil {
			w.t.Fatalf("plan wrote %q", files)
		}
		run := w.ok("apply", night, "--batch-size=30").wantStep("events", result.ActionArchive, result.StepDone, 50)
		w.wantCount("events", 50)
		archiveWantListed(w, 50)
		if got := run.step("events", "").ArchiveFiles; got != len(archiveFiles(w, ".parquet")) {
			w.t.Errorf("the step counts %d files", got)
		}
		w.wantSettled(night)

		w.ok("restore", "events", "--where=id < 10").wantStep("events", result.ActionRestore, result.StepPlanned, 5)
		w.want(result.Failed, "restore", "events", "--where=nosuch < 10").wantText("--where", "nosuch")
		w.wantCount("events", 50)
		w.ok("restore", "events", "--where=id < 10 AND note = 'first' AND seen < '2024-02-01'", "--apply").wantStep("events", result.ActionRestore, result.StepDone, 5)
		w.ok("restore", "--run", run.RunID, "--apply", "--batch-size=7").wantStep("events", result.ActionRestore, result.StepDone, 45)
		w.ok("restore", "events", "--apply").wantStep("events", result.ActionRestore, result.StepKept, 0)
		w.wantRows(all, before...)

		// Only the restored rows are protected.
		w.exec("UPDATE events SET seen = '2024-01-01 00:00:00' WHERE id = 2")
		w.ok("apply", night).wantStep("events", result.ActionArchive, result.StepDone, 1)
		w.wantCount("events", 99)
	})
}
