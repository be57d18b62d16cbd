package db

import "slices"

// Samples names, for each table, the columns of which the planner's statistics hold values.
type Samples map[Name][]string

// Of picks those of some columns that are sampled.
func (s Samples) Of(table Name, columns []Column) (sampled []Column) {
	for _, c := range columns {
		if slices.Contains(s[table], c.Name) {
			sampled = append(sampled, c)
		}
	}
	return sampled
}
