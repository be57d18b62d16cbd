package sqlite

import (
	"context"
	"fmt"
	"slices"

	"github.com/housekeep-sql/housekeep/internal/db"
)

// Lacks has only the file's permissions to go by.
func (s *session) Lacks(_ context.Context, needs []db.Need) ([]string, error) {
	if !slices.ContainsFunc(needs, func(n db.Need) bool { return n.Right != db.MayRead }) {
		return nil, nil
	}
	// Closing any descriptor of the file would drop the locks of this process, so it is not opened.
	if err := writable(s.path); err != nil {
		return nil, &db.Error{Kind: db.ErrDenied, Message: fmt.Sprintf("%v; let this user write %s and its folder", err, s.path)}
	}
	return nil, nil
}
