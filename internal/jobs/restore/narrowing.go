package restore

import (
	"github.com/housekeep-sql/housekeep/internal/db"
	"github.com/housekeep-sql/housekeep/internal/job"
	"github.com/housekeep-sql/housekeep/internal/ledger"
	"github.com/housekeep-sql/housekeep/result"
)

// fits refuses to put values into a column that would round them. Engines
// reject a value that is too long or too large, but round without a word.
func (r *restorer) fits(step *result.Step, c held) error {
	for _, was := range c.Columns {
		now, ok := r.live.Column(was.Name)
		if !ok {
			job.Warn(step, "dropped_column", "%s no longer has %s; its values stay in the copy", r.live.Name, was.Name)
		} else if !now.Generated && rounds(was, now) {
			if err := r.v.Risk(step, result.GuardNarrowing, "%s was %s and is now %s, which may round its values", was.Name, was.Type, now.Type); err != nil {
				return err
			}
		}
	}
	return nil
}

func rounds(was ledger.CopyColumn, now db.Column) bool {
	switch {
	case was.Type == now.Type, now.Class == db.Text && was.Class != db.Binary:
		return false
	case was.Class == now.Class && was.Class != db.Float && was.Class != db.Other, was.Class.IsNumber() && now.Class.IsNumber():
		return now.Scale >= 0 && (was.Scale < 0 || now.Scale < was.Scale)
	}
	return true
}
