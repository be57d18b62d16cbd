package staging

import (
	"regexp"

	"github.com/housekeep-sql/housekeep/internal/db"
	"github.com/housekeep-sql/housekeep/internal/policy"
	"github.com/housekeep-sql/housekeep/internal/words"
	"github.com/housekeep-sql/housekeep/result"
)

// What in a name shows that a table was made for one run. A year or a version number does not.
var (
	datedName = regexp.MustCompile(`(^|\D)((19|20)\d\d[_-]?(0[1-9]|1[0-2])[_-]?(0[1-9]|[12]\d|3[01])(\d\d){0,3}|1[2-9]\d{8}(\d{3})?)($|\D)`)
	runName   = regexp.MustCompile(`(?i)(^|[^a-z0-9])((run|job|batch|load)[_-]?\d{3,}|[0-9a-f]{8}([_-][0-9a-f]{4}){3}[_-][0-9a-f]{12}|[0-9a-f]{16,})($|[^a-z0-9])`)
)

// choose drops a table only on evidence that it is temporary, or on the policy's word.
func choose(t *db.Table, kind policy.StagingKind, seesAll bool) (result.Action, string) {
	switch users := dependents(t); {
	case kind == policy.Reused:
		return result.ActionTruncate, "kind is reused"
	case kind == policy.Temporary:
		return result.ActionDrop, "kind is temporary"
	case users != nil:
		return result.ActionTruncate, "it is used by " + words.Some(users)
	case t.Has(db.TraitHiddenDependents) && !seesAll:
		return result.ActionTruncate, "this user cannot see what depends on it"
	case datedName.MatchString(t.Name.Table):
		return result.ActionDrop, "its name carries a date and nothing depends on it"
	case runName.MatchString(t.Name.Table):
		return result.ActionDrop, "its name carries a run's id and nothing depends on it"
	}
	return result.ActionTruncate, "nothing shows that it is temporary"
}

// foreign lists the keys of other tables that point at this one.
func foreign(t *db.Table) (keys []string) {
	for _, fk := range t.ReferencedBy {
		if fk.Child != t.Name {
			keys = append(keys, fk.String())
		}
	}
	return keys
}

func dependents(t *db.Table) []string {
	users := foreign(t)
	for _, d := range t.Dependents {
		users = append(users, d.What)
	}
	return users
}
