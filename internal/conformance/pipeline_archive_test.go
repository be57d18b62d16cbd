package conformance

import (
	"archive/tar"
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/klauspost/compress/zstd"

	"github.com/housekeep-sql/housekeep/result"
)

// pipelineUnpack gives each entry's text, or a link's target.
func pipelineUnpack(w *world, path string) map[string]string {
	w.t.Helper()
	file, err := os.Open(path)
	if err != nil {
		w.t.Fatal(err)
	}
	defer file.Close()
	plain, err := zstd.NewReader(file)
	if err != nil {
		w.t.Fatal(err)
	}
	defer plain.Close()
	entries := map[string]string{}
	for in := tar.NewReader(plain); ; {
		header, err := in.Next()
		if err != nil {
			return entries
		}
		text, _ := io.ReadAll(in)
		entries[header.Name] = string(text) + header.Linkname
	}
}

func TestPipelineArchive(t *testing.T) {
	each(t, func(w *world) {
		stagingTables(w, "stg_orders", "prices", "facts")
		const rules = "staging: [{tables: stg_orders, pipeline: orders, archive: true}, {tables: prices, pipeline: orders, on_start: swap, archive: true}]"
		w.policy("archive: {url: ./shelf, keep: 1 year}\n" + rules)
		l := pipelineStart(w, "orders", "--replace=facts", "--where=id > 1", "--archive")
		w.exec("INSERT INTO " + l.shadow + " VALUES (9, 'new')")
		l.write()
		secret := w.file("outside/secret", "not the load's")
		if err := os.Symlink(secret, filepath.Join(l.scratch, "link")); err != nil {
			w.t.Fatal(err)
		}
		o := pipelineEnded(l.exit(0), 0, result.LoadSuccess).wantStep("stg_orders", result.ActionTruncate, result.StepDone, 3)
		w.wantRows("SELECT row_count FROM {audit archives} ORDER BY table_name", "2", "3", "3")

		bundle := filepath.Join(w.dir, "shelf", "_scratch", o.Load.RunID+".tar.zst")
		if diff := cmp.Diff(map[string]string{"scratch": "", "scratch/part.csv": "some work", "scratch/link": secret}, pipelineUnpack(w, bundle)); diff != "" {
			w.t.Error(diff)
		}
		pipelineFile(w, l.scratch, false)
		w.ok("restore", "stg_orders", "--apply")
		w.ok("restore", "facts", "--apply")
		for _, table := range []string{"stg_orders", "facts"} {
			w.wantRows("SELECT note FROM "+table+" ORDER BY id", "a", "b", "c")
		}

		w.wantSettled()
		w.exec("UPDATE {audit pipeline_runs} SET scratch_archived_at = '2020-01-01 00:00:00'")
		w.policy("archive:\n  url: ${SHELF}\n  keep: 1 year")
		w.want(result.Failed, "verify").wantStep("(scratch)", result.ActionExpireArchive, result.StepFailed, 0).wantText("SHELF")
		w.env = append(w.env, "SHELF=elsewhere")
		for _, command := range []string{"verify", "apply"} {
			w.ok(command).wantStep("(scratch)", result.ActionExpireArchive, result.StepKept, 0).wantText("does not reach 1 old file")
		}
		w.env = append(w.env, "SHELF=shelf")
		w.want(result.Due, "verify").wantStep("(scratch)", result.ActionExpireArchive, result.StepDue, 0)
		w.ok("apply").wantStep("(scratch)", result.ActionExpireArchive, result.StepDone, 0)
		pipelineFile(w, bundle, false)

		// What cannot be archived is not cleaned.
		w.policy("archive: {url: ./outside/secret/shelf}\nstaging: [{tables: stg_orders, pipeline: orders, archive: true}]")
		l = pipelineStart(w, "orders")
		file := l.write()
		pipelineEnded(l.exit(0), 1, result.LoadSuccess).wantText("cannot be written to")
		w.wantCount("stg_orders", 3)
		pipelineFile(w, file, true)
	})
}

func TestPipelineVerify(t *testing.T) {
	each(t, func(w *world) {
		pipelineOrders(w, "idle: T0")
		w.ok("apply")
		w.ok("pipeline", "begin", "orders", "--ttl=10 days")
		w.exec("INSERT INTO stg_orders VALUES (1, 'a')")
		w.ok("verify", "--grace=0s").wantText("in use by")
		pipelineEnd(w, "failure")
		w.ok("verify", "--grace=0s", stagingLater(23*time.Hour))
		pipelineAge(w)
		w.want(result.Due, "verify").wantStep("stg_orders", result.ActionTruncate, result.StepDue, 1)
		w.ok("apply")
		w.ok("verify")
	})
}
