package portable

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/housekeep-sql/housekeep/internal/db"
)

// Lacks implements db.Privileges. Reading is the only right that can be tried without harm.
func (s *Session) Lacks(ctx context.Context, needs []db.Need) (grants []string, unknown error) {
	user, err := s.e.User(ctx)
	if err != nil {
		return nil, err
	}
	names, rights := ByTable(needs)
	for _, name := range names {
		if slices.ContainsFunc(rights[name], func(r db.Right) bool { return r != db.MayRead }) {
			unknown = db.ErrUnknown
		}
		if !slices.Contains(rights[name], db.MayRead) {
			continue
		}
		table := s.NewQ().Name(name)
		if err := s.One(ctx, nil, "SELECT 1 FROM "+table+" WHERE "+never, new(int)); errors.Is(err, db.ErrDenied) {
			grants = append(grants, Grant([]string{"SELECT"}, table, s.e.Quote(user)))
		} else if err != nil && !errors.Is(err, db.ErrMissing) {
			return nil, err
		}
	}
	return grants, unknown
}

// ByTable groups needs, keeping their order.
func ByTable(needs []db.Need) (names []db.Name, rights map[db.Name][]db.Right) {
	rights = map[db.Name][]db.Right{}
	for _, n := range needs {
		if rights[n.Table] == nil {
			names = append(names, n.Table)
		}
		rights[n.Table] = append(rights[n.Table], n.Right)
	}
	return names, rights
}

// Wanting lists the privileges that some rights take and that the user does not have, each once.
func Wanting(rights []db.Right, takes map[db.Right]string, has func(privilege string) bool) (wanting []string) {
	for _, right := range slices.Sorted(slices.Values(rights)) {
		for privilege := range strings.SplitSeq(takes[right], ", ") {
			if privilege != "" && !has(privilege) && !slices.Contains(wanting, privilege) {
				wanting = append(wanting, privilege)
			}
		}
	}
	return wanting
}

// Grant is the statement that gives privileges.
func Grant(privileges []string, on, to string) string {
	return "GRANT " + strings.Join(privileges, ", ") + " ON " + on + " TO " + to
}
