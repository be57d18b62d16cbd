package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/housekeep-sql/housekeep/internal/app"
	"github.com/housekeep-sql/housekeep/internal/db"
	"github.com/housekeep-sql/housekeep/internal/ledger"
	"github.com/housekeep-sql/housekeep/internal/report"
	"github.com/housekeep-sql/housekeep/internal/words"
)

func init() { register[holdCmd](85, "hold", "Keep tables or rows from every rule: legal holds.") }

type holdCmd struct {
	Add     holdAddCmd     `cmd:"" help:"Hold a table, the tables that a glob matches, or some of their rows."`
	List    holdListCmd    `cmd:"" help:"List the holds."`
	Release holdReleaseCmd `cmd:"" help:"End a hold."`
}

// holdJSON is a hold in a JSON document.
type holdJSON struct {
	ID       string         `json:"hold_id"`
	Table    string         `json:"table"`
	Where    db.Raw         `json:"where,omitempty"`
	Covers   []string       `json:"covers,omitempty"`
	Problem  string         `json:"problem,omitempty"`
	Added    holdSignedJSON `json:"added"`
	Released holdSignedJSON `json:"released,omitzero"`
}

type holdSignedJSON struct {
	At     time.Time `json:"at"`
	By     string    `json:"by"`
	Run    string    `json:"run_id"`
	Reason string    `json:"reason"`
}

func holdDocument(h app.HoldState) holdJSON {
	return holdJSON{h.ID, h.Table, h.Where, db.Strings(h.Tables), h.Problem, holdSignedJSON(h.Added), holdSignedJSON(h.Released)}
}

func (e *env) showHold(h app.HoldState, sentence string) error {
	e.bars.close()
	for _, warning := range h.Warnings {
		fmt.Fprintln(e.stderr, "warning:", report.Plain(warning))
	}
	if e.JSON {
		return e.printJSON(struct {
			header
			Hold     holdJSON `json:"hold"`
			Warnings []string `json:"warnings,omitempty"`
		}{e.header(), holdDocument(h), h.Warnings})
	}
	_, err := fmt.Fprintln(e.stdout, report.Plain(sentence))
	return err
}

// given refuses a --where that is there but empty, as when a script's variable is not set.
func given(where *db.Raw) (db.Raw, error) {
	if where == nil {
		return "", nil
	} else if strings.TrimSpace(string(*where)) == "" {
		return "", app.Invalidf("--where is empty; give a SQL condition")
	}
	return *where, nil
}

type holdAddCmd struct {
	Table  db.Pattern `arg:"" help:"A table, or a glob, which also covers tables that are made later."`
	Where  *db.Raw    `placeholder:"SQL" help:"Hold only these rows."`
	Reason string     `required:"" placeholder:"TEXT" help:"Why. This stays on the record."`
}

func (holdAddCmd) Help() string {
	return "Example:\n\n\thousekeep hold add edw.orders --where 'customer_id = 42' --reason 'case 2026-117'"
}

func (c *holdAddCmd) Run(ctx context.Context, e *env) error {
	where, err := given(c.Where)
	if err != nil {
		return err
	}
	a, err := e.open(policyOptional)
	if err != nil {
		return err
	}
	h, err := a.AddHold(ctx, c.Table, where, c.Reason)
	if err != nil {
		return err
	}
	what := cmp.Or(words.Some(db.Strings(h.Tables)), h.Table)
	if where != "" {
		what = "the matching rows of " + what
	}
	return e.showHold(h, fmt.Sprintf("Hold %s keeps %s, with every copy, from now on.", h.ID, what))
}

type holdReleaseCmd struct {
	ID     string `arg:"" help:"The hold's id."`
	Reason string `required:"" placeholder:"TEXT" help:"Why. This stays on the record."`
}

func (holdReleaseCmd) Help() string {
	return "Example:\n\n\thousekeep hold release h-k3x7q2ma --reason 'case closed'"
}

func (c *holdReleaseCmd) Run(ctx context.Context, e *env) error {
	a, err := e.open(policyOptional)
	if err != nil {
		return err
	}
	h, err := a.ReleaseHold(ctx, c.ID, c.Reason)
	if err != nil {
		return err
	}
	return e.showHold(h, fmt.Sprintf("Hold %s on %s is released. The next apply removes what is overdue there.", h.ID, h.Table))
}

type holdListCmd struct {
	All bool `help:"List released holds too."`
}

func (holdListCmd) Help() string { return "Example:\n\n\thousekeep hold list --all" }

func (c *holdListCmd) Run(ctx context.Context, e *env) error {
	a, err := e.open(policyOptional)
	if err != nil {
		return err
	}
	holds, err := a.ListHolds(ctx, c.All)
	switch {
	case err != nil:
		return err
	case e.JSON:
		documents := make([]holdJSON, len(holds))
		for i := range holds {
			documents[i] = holdDocument(holds[i])
		}
		return e.printJSON(struct {
			header
			Holds []holdJSON `json:"holds"`
		}{e.header(), documents})
	case len(holds) == 0:
		_, err := fmt.Fprintln(e.stdout, "No hold is in force.")
		return err
	}
	var g report.Grid
	g.Row("HOLD", "TABLE", "WHERE", "ADDED (UTC)", "BY", "REASON")
	for i := range holds {
		h := &holds[i]
		g.Row(h.ID, h.Table, cmp.Or(string(h.Where), "-"), stamp(h.Added.At), h.Added.By, h.Added.Reason)
		if r := h.Released; r != (ledger.Signature{}) {
			g.Note(report.Plain(fmt.Sprintf("released %s by %s: %s", stamp(r.At), r.By, r.Reason)))
		}
		if h.Problem != "" {
			g.Note(report.Plain("does not resolve: " + h.Problem))
		}
	}
	return g.Print(e.stdout)
}
