package restore

import (
	"context"

	"github.com/housekeep-sql/housekeep/internal/db"
	"github.com/housekeep-sql/housekeep/internal/job"
	"github.com/housekeep-sql/housekeep/result"
)

// aftermath is a Task.Verify that notes what the engine leaves to mend once rows are back.
func aftermath(v *job.View, t *db.Table) func(context.Context, *result.Step) error {
	return func(ctx context.Context, step *result.Step) error {
		found, err := v.DB.Caveats(ctx, db.Refilled{Table: t})
		for _, c := range found {
			job.Warn(step, c.Name, "%s", c.Detail)
		}
		return err
	}
}
