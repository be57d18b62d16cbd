package job

import (
	"context"

	"github.com/housekeep-sql/housekeep/internal/db"
	"github.com/housekeep-sql/housekeep/internal/ledger"
	"github.com/housekeep-sql/housekeep/result"
)

// Held is what legal holds keep of a table. The executor enforces it on every
// change, so a job asks only where it must plan around held rows.
func (v *View) Held(ctx context.Context, t *db.Table) (ledger.Cover, error) {
	return v.Holds.Cover(ctx, v.DB, t)
}

// HeldStep is a step that holds leave nothing to do for.
func HeldStep(step result.Step, c ledger.Cover) result.Step {
	step.Holds, step.Guard, step.Override = c.IDs, "", ""
	if c.Stale {
		step.Rows, step.Bytes, step.Estimated = 0, 0, false
		return Ended(step, Refuse(result.GuardHold, "%s", c.Doubt))
	}
	if c.Doubt != "" {
		Warn(&step, "hold", "%s", c.Doubt)
	}
	step = Kept(step, "kept by %s, though %s", c, step.Reason)
	step.Status = result.StepHeld
	return step
}
