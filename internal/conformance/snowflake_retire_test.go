//go:build !nosnowflake

package conformance

import (
	"fmt"
	"strings"
	"testing"

	"github.com/housekeep-sql/housekeep/internal/inventory"
	"github.com/housekeep-sql/housekeep/result"
)

// snowflakeAccess writes a read into the account's history.
func snowflakeAccess(w *world, table, user, tag string, daysAgo int) {
	w.Backing.Exec(w.t, fmt.Sprintf(`INSERT INTO sf.history (query_start_time, user_name, query_tag, base_objects_accessed) VALUES (now() - interval '%d days', '%s', '%s', '[{"objectName": "%s.%s"}]')`,
		daysAgo, user, tag, strings.ToUpper(w.Name), table))
}

func TestSnowflakeRetiresByAccessHistory(t *testing.T) {
	onStandIn(t, func(w *world) {
		w.exec("CREATE SCHEMA marts")
		w.retireTables("busy", "dead", "tasked", "marts.far")
		w.exec("CREATE TASK nightly AS SELECT id FROM tasked")
		w.Backing.Exec(w.t, "UPDATE sf.objects SET created = created - interval '300 days'")
		w.policy("retire: {tables: [dead, busy, marts.far], mode: enforce, unused_for: 90 days}")
		w.retireList(result.OK).want("dead", inventory.Unknown, "GOVERNANCE_VIEWER")
		w.env = []string{"WAREHOUSE_URL=" + strings.TrimPrefix(snowflakeAs(w, "accountadmin"), "--warehouse=")}
		w.retireList(result.OK).want("dead", inventory.Unknown, "Enterprise Edition")

		snowflakeAccess(w, "PUBLIC.DEAD", "ANN", "", 200)
		snowflakeAccess(w, "PUBLIC.DEAD", "HOUSEKEEP", w.StandIn.Statements()[0].Tag, 1)
		snowflakeAccess(w, `PUBLIC.\"BUSY\"`, "BOB", "", 2)
		list := w.retireList(result.OK)
		list.want("busy", inventory.Used, "BOB")
		list.want("tasked", inventory.Used, "task public.nightly")
		list.want("dead", inventory.Unused)

		w.ok("apply").wantStep("dead", result.ActionQuarantine, result.StepDone, 0).wantStep("marts.far", result.ActionQuarantine, result.StepDone, 0)
		w.ok("retire", "marts.far", "--undo", "--apply")
		w.wantCount("marts.far, busy", 4)

		w.retireTimeIsUp()
		w.ok("apply").wantStep("dead", result.ActionDrop, result.StepDone, 2).wantText("UNDROP TABLE")
		w.ok("apply")
		if l := w.retireList(result.OK); len(l.Pending) != 1 || l.Pending[0].Bytes == 0 || !strings.Contains(l.Pending[0].Reason, "Fail-safe") {
			w.t.Errorf("want the dropped table's space pending: %s", l.outcome)
		}
	})
}

func TestSnowflakeKeepsTheTablesOfASharedDatabase(t *testing.T) {
	onStandIn(t, func(w *world) {
		w.retireTables("sold")
		w.Backing.Exec(w.t, "UPDATE sf.objects SET created = created - interval '300 days'")
		snowflakeAccess(w, "PUBLIC.SOLD", "ANN", "", 200)
		w.policy("retire: {tables: sold, mode: enforce}")
		w.env = []string{"WAREHOUSE_URL=" + strings.TrimPrefix(snowflakeAs(w, "accountadmin"), "--warehouse=")}
		w.retireList(result.OK).want("sold", inventory.Unused)

		w.exec("GRANT USAGE ON DATABASE " + w.Name + " TO SHARE partners")
		w.retireList(result.OK).want("sold", inventory.Unknown, "share PARTNERS")
		w.ok("apply")
		w.wantCount("sold", 2)
	})
}

func TestSnowflakeRetiresAnExternalTable(t *testing.T) {
	onStandIn(t, func(w *world) {
		w.exec("CREATE EXTERNAL TABLE lake (id int)")
		w.policy("")
		w.retireNow("lake")
		w.retireTimeIsUp()
		w.ok("apply").wantStep("lake", result.ActionDrop, result.StepDone, 0)
		if l := w.retireList(result.OK); len(l.Pending) != 1 || !strings.HasSuffix(l.Pending[0].Location, "LAKE_FILES/") {
			w.t.Errorf("want its files pending: %s", l.outcome)
		}
	})
}
