package policy

import "errors"

// Journal says how long the record of a step stays, by whether the step changed anything.
type Journal struct{ Unchanged, Changed Duration }

// A year and a margin lets a yearly audit see every night.
func defaultJournal() Journal {
	return Journal{Unchanged: Duration{days: 400, text: "400 days"}, Changed: Duration{months: 120, text: "10 years"}}
}

func (l loader) journal(n *node) error {
	j := &l.Journal
	err := fields{"unchanged": value(&j.Unchanged, l.age), "changed": value(&j.Changed, l.age)}.decode(n)
	if week := (Duration{days: 7}); err == nil && (j.Unchanged.shorter(week) || j.Changed.shorter(week)) {
		return errors.New("the journal must last at least 7 days, since one run reads what the last ones did")
	}
	return err
}
