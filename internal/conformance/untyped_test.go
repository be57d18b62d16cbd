package conformance

import (
	"strconv"
	"testing"

	"github.com/housekeep-sql/housekeep/internal/dbtest"
	"github.com/housekeep-sql/housekeep/result"
)

// A SQLite column holds any type, and sorts numbers before text and text before blobs. A batch's edge and a cap's must keep theirs.
func TestKeysOfMixedTypes(t *testing.T) {
	each(t, func(w *world) {
		const keys = "CASE i % 4 WHEN 0 THEN i WHEN 1 THEN 'k' || char(0) || i WHEN 2 THEN CAST('k' || i AS blob) ELSE i / 7.0 END"
		for _, definition := range []string{"k NOT NULL PRIMARY KEY)", "k PRIMARY KEY) WITHOUT ROWID", "k blob PRIMARY KEY) WITHOUT ROWID", "k int PRIMARY KEY) WITHOUT ROWID"} {
			w.exec("DROP TABLE IF EXISTS events", "CREATE TABLE events (n int, half int, seen date, "+definition)
			w.fill("events", 100, "i, i % 50, '2024-01-01', "+keys)
			for _, most := range []int{90, 60} {
				newest := w.rows("SELECT n FROM events ORDER BY k DESC")
				retentionRules(w, "tables: events, date_column: seen, max_rows: "+strconv.Itoa(most))
				over := int64(len(newest) - most)
				w.want(result.Due, "verify").wantStep("events", result.ActionDeleteRows, result.StepDue, over)
				w.ok("apply", "--batch-size=7").wantStep("events", result.ActionDeleteRows, result.StepDone, over)
				w.wantRows("SELECT n FROM events ORDER BY k DESC", newest[:most]...)
			}
			halves := w.count("(SELECT DISTINCT half FROM events)")
			retentionRules(w, "tables: events, date_column: seen, compact: {key: [half], after: 1 day}")
			w.ok("apply", "--batch-size=7").wantStep("events", result.ActionCompact, result.StepDone, 60-halves)
			retentionRules(w, "tables: events, date_column: seen, keep: 1 day")
			w.ok("apply", "--batch-size=7").wantStep("events", result.ActionDeleteRows, result.StepDone, halves)
			w.wantCount("events", 0)
		}
	}, dbtest.SQLite)
}
