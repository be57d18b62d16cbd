package conformance

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/housekeep-sql/housekeep/internal/dbtest"
	"github.com/housekeep-sql/housekeep/result"
)

// Thirty days before night is 2024-05-02.
const (
	retentionOld = "'2024-01-01 00:00:00'"
	retentionNew = "'2024-05-30 00:00:00'"
)

// retentionEnforcing are the engines that have triggers, enforced keys and row locks or a write lock.
var retentionEnforcing = []dbtest.Engine{dbtest.Postgres, dbtest.MySQL, dbtest.SQLite}

// retentionRules writes a policy of retention rules, each given as the inside of a YAML mapping.
func retentionRules(w *world, rules ...string) {
	w.t.Helper()
	w.policy(retentionSection(rules...))
}

func retentionSection(rules ...string) string {
	return "retention:\n  - {" + strings.Join(rules, "}\n  - {") + "}"
}

// retentionBoth makes the same demands of the forecast and of the run, and then requires that nothing is left to do.
func retentionBoth(w *world, check func(o outcome, status result.StepStatus), flags ...string) {
	w.t.Helper()
	check(w.ok(append([]string{"plan", "--sql"}, flags...)...), result.StepPlanned)
	check(w.ok(append([]string{"apply"}, flags...)...), result.StepDone)
	w.wantSettled(flags...)
}

func retentionIDs(w *world, table string, want string) {
	w.t.Helper()
	if got := strings.Join(w.rows("SELECT id FROM "+table+" ORDER BY id"), " "); got != want {
		w.t.Errorf("%s has the ids %q, want %q", table, got, want)
	}
}

// retentionTrigger creates a row trigger, whose body is given for each engine.
func retentionTrigger(w *world, name, when, table string, body map[dbtest.Engine]string) {
	w.t.Helper()
	head := fmt.Sprintf("CREATE TRIGGER %s %s ON %s FOR EACH ROW ", name, when, table)
	if w.is(dbtest.Postgres) {
		w.exec("CREATE FUNCTION "+name+"() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN "+body[dbtest.Postgres]+"; END $$", head+"EXECUTE FUNCTION "+name+"()")
		return
	}
	w.exec(head + "BEGIN " + body[w.Server.Engine] + "; END")
}

func TestRetentionAnyKey(t *testing.T) {
	each(t, func(w *world) {
		type shape struct{ columns, values, key, options string }
		shapes := map[string]shape{
			"dense":     {"k bigint NOT NULL", "i", "k", ""},
			"sparse":    {"k bigint NOT NULL", "(i - 30) * 300000000000000000", "k", ""},
			"falling":   {"k int NOT NULL", "-i * i * i", "k", ""},
			"words":     {"k varchar(20) NOT NULL", "CONCAT(SUBSTR('aB-c_D', 1 + i % 6, 1), i)", "k", ""},
			"composite": {"k int NOT NULL, j varchar(9) NOT NULL", "i % 3, CONCAT('j', i)", "k, j", ""},
			"indexed":   {"k varchar(20) NOT NULL", "CONCAT('k', i)", "k", ""},
			"keyless":   {"k int", "7", "", ""},
		}
		switch {
		case w.is(dbtest.MySQL):
			shapes["enum"] = shape{"k enum('z', 'a') NOT NULL, j int NOT NULL", "1 + i % 2, i", "k, j", ""}
			shapes["unsigned"] = shape{"k bigint unsigned NOT NULL", "18446744073709551615 - i", "k", ""}
			shapes["myisam"] = shape{"k int NOT NULL", "i", "k", " ENGINE = MyISAM"}
		case w.is(dbtest.SQLite):
			shapes["clustered"] = shape{"k text NOT NULL", "'k' || i", "k", " WITHOUT ROWID"}
			shapes["floating"] = shape{"k real NOT NULL", "i / 7.0", "k", " WITHOUT ROWID"}
		}
		for name, s := range shapes {
			if s.key != "" {
				s.columns += ", PRIMARY KEY (" + s.key + ")"
			}
			w.exec("CREATE TABLE t_" + name + " (id int, seen {timestamp}, ip varchar(9), " + s.columns + ")" + s.options)
			w.fill("t_"+name, 60, "i, CAST(CASE i % 3 WHEN 0 THEN "+retentionOld+" WHEN 1 THEN '2024-05-20 00:00:00' ELSE "+retentionNew+" END AS "+retentionCast(w)+"), 'ip', "+s.values)
		}
		if slices.Contains(retentionEnforcing, w.Server.Engine) {
			w.exec("CREATE INDEX by_seen ON t_indexed (seen)")
		}
		retentionRules(w, "tables: t_*, date_column: seen, keep: 30 days, columns: {ip: 7 days}")
		retentionBoth(w, func(o outcome, status result.StepStatus) {
			for name := range shapes {
				o.wantStep("t_"+name, result.ActionDeleteRows, status, 20).wantStep("t_"+name, result.ActionExpireColumn, status, 20)
			}
		}, night, "--batch-size=7")
		for name := range shapes {
			w.wantRows("SELECT id % 3, COUNT(*), COUNT(ip) FROM t_"+name+" GROUP BY id % 3 ORDER BY 1", "1|20|0", "2|20|20")
		}
	})
}

// retentionCast is the type to cast text to, for a {timestamp} column.
func retentionCast(w *world) string {
	if w.is(dbtest.SQLite) {
		return "text"
	}
	return "{timestamp}"
}

func TestRetentionBatchSizeIsExact(t *testing.T) {
	each(t, func(w *world) {
		w.exec("CREATE TABLE keyed (id int PRIMARY KEY, seen date)", "CREATE TABLE keyless (id int, seen date)")
		tables := []string{"keyed", "keyless"}
		if w.is(dbtest.Postgres) {
			// Its partitions all use the same ctids.
			w.exec("CREATE TABLE hashed (id int, seen date) PARTITION BY HASH (id)")
			for i := range 5 {
				w.exec(fmt.Sprintf("CREATE TABLE hashed_%d PARTITION OF hashed FOR VALUES WITH (MODULUS 5, REMAINDER %[1]d)", i))
			}
			tables = append(tables, "hashed")
		}
		for _, table := range tables {
			w.fill(table, 25, "i, '2024-01-01'")
			w.exec("INSERT INTO " + table + " VALUES (26, '2024-05-30')")
		}
		retentionRules(w, "tables: '*', date_column: seen, keep: 30 days")
		o := w.ok("apply", night, "--batch-size=2")
		for _, table := range tables {
			if s := o.step(table, result.ActionDeleteRows); s.Rows != 25 || s.Batches != 13 {
				w.t.Errorf("%s lost %d rows in %d batches, want 25 in 13", table, s.Rows, s.Batches)
			}
			retentionIDs(w, table, "26")
		}
	}, retentionEnforcing...)
}

func TestRetentionWhereAndMerge(t *testing.T) {
	each(t, func(w *world) {
		for _, table := range []string{"log_a", "log_b", "log_c", "log_d"} {
			w.exec("CREATE TABLE "+table+" (id int, seen date, kind varchar(9), ip varchar(9))",
				"INSERT INTO "+table+" VALUES (1, '2024-01-01', 'debug', 'a'), (2, '2024-01-01', 'audit', 'b'), (3, '2024-01-01', NULL, 'c'), (4, '2024-05-27', 'debug', 'd')")
		}
		retentionRules(w, "tables: log_*, date_column: seen, keep: 30 days, columns: {ip: 7 days}",
			"tables: log_b, keep: forever, columns: {ip: 1 year}", "tables: log_c, keep: 2 days",
			`tables: log_d, where: "kind = 'debug' OR kind = 'trace'"`)
		retentionBoth(w, func(o outcome, status result.StepStatus) {
			o.wantStep("log_a", result.ActionDeleteRows, status, 3).wantStep("log_b", result.ActionExpireColumn, status, 3).wantStep("log_d", result.ActionDeleteRows, status, 1)
		}, night)
		w.wantRows("SELECT id, ip FROM log_a", "4|d")
		w.wantRows("SELECT id, ip FROM log_b ORDER BY id", "1|NULL", "2|NULL", "3|NULL", "4|d")
		w.wantCount("log_c", 0)
		w.wantRows("SELECT id, ip FROM log_d ORDER BY id", "2|b", "3|c", "4|d")

		retentionRules(w, "tables: log_*, date_column: seen, keep: 1 day", "tables: '*_b', keep: 2 days")
		w.want(result.Invalid, "apply", night).wantText("keep for", "differs")
		retentionRules(w, `tables: log_b, date_column: seen, keep: 1 day, where: "id = 0) OR (1 = 1"`)
		w.want(result.Failed, "apply", night).wantText("one SQL condition")
		retentionRules(w, "tables: log_b, date_column: seen, keep: 1 day, mode: report")
		w.ok("apply", night).wantStep("log_b", result.ActionDeleteRows, result.StepPlanned, 4)
		w.wantCount("log_b", 4)
	})
}

func TestRetentionBadRules(t *testing.T) {
	each(t, func(w *world) {
		w.exec("CREATE TABLE visits (id int, seen date, made date)", "INSERT INTO visits VALUES (1, '2024-01-01', '2024-01-01')")
		for rule, want := range map[string]string{
			"keep: 1 day":                   "its date columns are seen, made",
			"keep: 1 day, date_column: sen": "did you mean seen",
			"keep: 1 day, date_column: id":  "needs date_format",
			"max_rows: 1, date_column: seen, compact: {key: [nope], after: 1 day}": "no column nope",
		} {
			retentionRules(w, "tables: visits, "+rule)
			w.want(result.Failed, "apply", night).wantText(want)
		}
		retentionRules(w, "tables: visits, date_column: seen, keep: 1 day, partitions_only: true, premake: 3 days")
		w.want(result.Refused, "apply", night).wantGuard("visits", result.GuardPartitions).wantText("has no partitions", "needs range partitions")
		retentionRules(w, "tables: visits, date_column: seen, keep: 1 day, partition_interval: 1 day")
		w.want(result.Invalid, "apply", night).wantText("needs premake")
		w.wantCount("visits", 1)
	})
}

func TestRetentionMaxExpired(t *testing.T) {
	each(t, func(w *world) {
		w.exec("CREATE TABLE visits (id int, seen date)")
		w.fill("visits", 10, "i, '2024-01-01'")
		w.exec("UPDATE visits SET seen = '2024-05-30' WHERE id > 4")
		for _, limit := range []string{"3", "39%"} {
			retentionRules(w, "tables: visits, date_column: seen, keep: 30 days, max_expired: "+limit)
			for _, command := range []string{"plan", "apply"} {
				w.want(result.Refused, command, night).wantGuard("visits", result.GuardMaxExpired).wantText("--max-expired 4")
			}
		}
		w.wantCount("visits", 10)
		w.ok("apply", night, "--max-expired=40%").wantStep("visits", result.ActionDeleteRows, result.StepDone, 4)
	})
}

func TestRetentionMistypedKeep(t *testing.T) {
	each(t, func(w *world) {
		w.exec("CREATE TABLE visits (seen date, ip varchar(9))", "INSERT INTO visits VALUES ('2024-01-01', NULL), ('2024-05-30', 'a')")
		w.fill("visits", 100_000, "'2024-01-01', NULL")
		refused := func(keep string) {
			retentionRules(w, "tables: visits, date_column: seen, columns: {ip: 1 day}, keep: "+keep)
			w.want(result.Refused, "apply", night).wantGuard("visits", result.GuardMaxExpired).wantText("--max-expired 100001")
			w.wantRows("SELECT COUNT(*), COUNT(ip) FROM visits", "100002|0")
		}
		refused("7 days")
		retentionRules(w, "tables: visits, date_column: seen, keep: 7 years")
		w.ok("apply", night)
		// A keep that is in force may remove any number of rows when their time comes.
		w.ok("plan", "--as-of=2031-02-01").wantStep("visits", result.ActionDeleteRows, result.StepPlanned, 100_001)
		refused("1 month")
		w.ok("apply", night, "--max-expired=100001").wantStep("visits", result.ActionDeleteRows, result.StepDone, 100_001)
		w.wantCount("{audit steps} WHERE accepted = 'max_expired' AND row_count = 100001", 1)
	})
}
