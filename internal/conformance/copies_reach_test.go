package conformance

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/housekeep-sql/housekeep/internal/dbtest"
	"github.com/housekeep-sql/housekeep/result"
)

func reachTable(w *world, name string) {
	w.exec("CREATE TABLE "+name+" (id int PRIMARY KEY, seen {timestamp}, email varchar(40))",
		"INSERT INTO "+name+" VALUES (1, '2020-01-01 00:00:00', 'u1@x'), (2, '2020-01-01 00:00:00', 'u2@x'), (3, '2020-01-01 00:00:00', 'u3@x')")
}

func (o outcome) reachLacks(text string) {
	o.w.t.Helper()
	if strings.Contains(o.stdout+o.stderr, text) {
		o.w.t.Errorf("%q is in %s", text, o)
	}
}

func TestReachQuarantinedTable(t *testing.T) {
	each(t, func(w *world) {
		reachTable(w, "dead")
		rule := func(tables, columns string) {
			w.policy("archive: {url: ./archive}\nretention: [{tables: '" + tables + "', date_column: seen, columns: {" + columns + "}}]")
		}
		rule("dead", "email: 50 years")
		w.retireNow("dead", "--archive")
		w.ok("apply")
		w.wantCount(w.retireHeld()+" WHERE email IS NOT NULL", 3)
		w.run("report", "--table", w.Schema+".*").wantText("archived and dropped")
		rule("dead", "emial: 5 days")
		w.want(result.Failed, "verify").wantText("did you mean email")
		w.want(result.Failed, "plan").wantText("did you mean email")
		rule("de*", "email: 5 days")
		w.want(result.Due, "verify", "--grace=0")
		w.ok("apply")
		w.wantCount(w.retireHeld()+" WHERE email IS NULL", 3)
		w.ok("verify", "--grace=0")
	})
}

func TestReachCopiesOfADroppedTable(t *testing.T) {
	each(t, func(w *world) {
		reachTable(w, "dead")
		w.policy("staging: [{tables: unused_*, pipeline: s}]")
		w.ok("pipeline", "run", "s", "--replace=dead", "--where=id = 1", "--archive", "--", "true")
		w.policy("archive: {url: ./archive}\nretention: [{tables: dead, date_column: seen, keep: 1 day, archive: true, max_expired: 100%}]")
		w.ok("apply")
		w.run("report", "--table", w.Schema+".*").wantText("removed 3 rows")
		w.exec("DROP TABLE dead")
		w.policy("archive: {url: ./archive}\nretention: [{tables: 'de*', date_column: seen, columns: {email: 5 days}}]")
		w.want(result.Due, "verify", "--grace=0")
		w.ok("apply").wantStep("dead", result.ActionRewriteArchive, result.StepDone, 2)
		w.wantRows("SELECT id, email FROM {copy dead}", "1|NULL")
		w.ok("verify", "--grace=0")
	})
}

func TestReachShadowTable(t *testing.T) {
	each(t, func(w *world) {
		reachTable(w, "pr")
		w.policy("staging: [{tables: pr, pipeline: orders, on_start: swap}]")
		load := func(status string) {
			w.ok("pipeline", "begin", "orders")
			w.exec("INSERT INTO pr__hk_shadow (id, email) VALUES (1, 'u1@x'), (8, 'new@x')")
			pipelineEnd(w, status)
		}
		load("failure")
		w.file("values.txt", "new@x\n")
		w.ok("audit", "find", "--column=email", "--value-file=values.txt", "--table=pr").wantText(`"kind": "shadow"`, `"rows": 1`)
		w.want(result.Invalid, "audit", "erase", "pr", "--where", `email = "u1@x"`, "--reason", "for u1@x").wantText("repeats a value")
		w.ok("audit", "erase", "pr", "--where", "id = 1", "--reason", "request 7", "--apply").
			wantStep("pr__hk_shadow", result.ActionErase, result.StepDone, 1).wantText("leaves alone").reachLacks("reconcile")
		w.ok("hold", "add", "pr", "--reason", "case 1")
		pipelineAge(w)
		w.ok("apply").wantText(`"status": "held"`)
		if o := w.run("pipeline", "begin", "orders"); o.code == 0 {
			w.t.Errorf("a load began on a held shadow: %s", o)
		}
		w.wantRows("SELECT id FROM pr__hk_shadow", "8")
		w.ok("hold", "release", w.rows("SELECT hold_id FROM {audit holds}")[0], "--reason", "closed")
		load("success")
		w.run("report", "--table", w.Schema+".*").wantText("removed 3 rows")
	})
}

func TestReachRedactAndMessages(t *testing.T) {
	each(t, func(w *world) {
		reachTable(w, "o")
		reachTable(w, "idle")
		w.file("keys.csv", "id\n9\n")
		w.policy("staging: [{tables: unused_*, pipeline: s}]\nretire: {tables: idle, mode: enforce}\n" +
			"sources: {keys: 'file:keys.csv'}\nreconcile: [{tables: o, source: keys, key: id, redact: [email], max_orphans: 100%}]")
		w.ok("pipeline", "run", "s", "--replace=o", "--where=id = 1", "--archive", "--", "true")
		w.wantRows("SELECT id, email FROM {copy o}", "1|NULL")
		w.ok("hold", "add", "o", "--where", "id = 2", "--reason", "case 1")
		w.ok("apply", "--only=reconcile").wantText("1 row kept by hold").reachLacks("back in the source")
		w.run("report", "--table", w.Schema+".*").wantText("quarantined for").reachLacks("| no rule |")

		o := w.run("pipeline", "run", "s", "--metrics-file=k.prom", "--json", "--", "sh", "-c", "exit 7")
		text, err := os.ReadFile(filepath.Join(w.dir, "k.prom"))
		if o.code != 7 || !strings.Contains(string(text), `exit_code{command="pipeline run",file="k"} 7`) {
			w.t.Errorf("%s\n%s%v", o, text, err)
		}
	})
}

func TestReachSequenceAfterRestore(t *testing.T) {
	each(t, func(w *world) {
		w.exec("CREATE TABLE dead (id serial PRIMARY KEY, n int)", "INSERT INTO dead (n) VALUES (1), (2)")
		w.policy("archive: {url: ./archive}\nstaging: [{tables: dead, kind: temporary, idle: T0, archive: true}]")
		w.ok("apply")
		w.want(result.Invalid, "audit", "why", "dead", "--key=1").wantText("is gone", "--columns")
		w.exec(w.rows("SELECT definition FROM {audit steps} WHERE action = 'drop'")...)
		o := w.ok("restore", "dead", "--apply").wantText("sequence_behind")
		for _, h := range o.step("dead", result.ActionRestore).Hazards {
			if _, cure, ok := strings.Cut(h.Detail, "run: "); ok {
				w.exec(cure)
			}
		}
		w.exec("INSERT INTO dead (n) VALUES (3)")
		w.wantRows("SELECT id FROM dead WHERE n = 3", "3")
	}, dbtest.Postgres)
}
