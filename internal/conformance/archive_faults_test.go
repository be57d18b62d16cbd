package conformance

import (
	"fmt"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go"
)

func init() {
	faultCases = append(faultCases,
		faultCase{name: "archive", args: faultApply, live: faultRows - faultGone, build: func(w *world) {
			faultPartitioned(w)
			w.policy(archiveItemsRule)
		}},
		faultCase{name: "archive rewrite", args: faultApply, live: faultRows - faultGone, build: func(w *world) {
			faultItems(w, "")
			faultFill(w)
			w.policy(archiveItemsRule)
			w.ok(faultApply...)
			w.policy("retention: [{tables: items, date_column: seen, columns: {secret: 25 days}}]")
		}})
}

// archived lists the rows of every file in the folder, listed or not, as places does.
func (tr *trial) archived() (rows []string) {
	type item struct {
		ID     int64  `parquet:"id,optional"`
		Secret string `parquet:"secret,optional"`
	}
	for _, path := range archiveFiles(tr.world, ".parquet") {
		items, err := parquet.ReadFile[item](path)
		if err != nil {
			tr.t.Fatalf("%s: %v", path, err)
		}
		for _, it := range items {
			rows = append(rows, fmt.Sprintf("%d|archive|%s", it.ID, it.Secret))
		}
	}
	slices.Sort(rows)
	return rows
}

// orArchived adds a place for each row that only the archive has. Until the next run, a row may be there more than once.
func (tr *trial) orArchived(places []string) []string {
	for _, row := range tr.archived() {
		id, _, _ := strings.Cut(row, "|")
		if !slices.ContainsFunc(places, func(place string) bool { return strings.HasPrefix(place, id+"|") }) {
			places = append(places, row)
		}
	}
	return places
}

// archiveState is what an uninterrupted run leaves in the archive, and lists of it.
func (tr *trial) archiveState() []string {
	if !tr.exists("{audit archives}") {
		return nil
	}
	spare := len(archiveFiles(tr.world, "")) - 2*int(tr.count("{audit archives}"))
	return slices.Concat(tr.archived(), tr.rows("SELECT state, SUM(row_count) FROM {audit archives} GROUP BY state ORDER BY 1"), []string{fmt.Sprint(spare, " unlisted files")})
}
