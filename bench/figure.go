package main

import (
	"fmt"
	"strings"
	"time"
)

// figure is one row of an area's table.
type figure struct {
	work    string
	ours    string
	against string
	ratio   string
	// target is empty for a figure that is only shown.
	target string
	met    bool
}

const tableHead = "| Case | Work | housekeep | Against | Ratio | Target | Met |\n|---|---|---|---|---|---|---|"

func (b *bench) record(f figure) {
	met := ""
	switch {
	case f.target != "" && f.met:
		met = "yes"
	case f.target != "":
		met = "**no**"
	}
	cells := []string{f.work, f.ours, f.against, f.ratio, f.target, met}
	for i := range cells {
		cells[i] = strings.ReplaceAll(cells[i], "|", `\|`)
	}
	b.lines = append(b.lines, rowPrefix(b.name)+strings.Join(cells, " | ")+" |")
}

func rowPrefix(caseName string) string { return "| `" + caseName + "` | " }

// atMost records a time that may be up to limit times the other's.
func (b *bench) atMost(limit float64, work string, ours measure, other string, theirs measure) {
	ratio := ours.time.Seconds() / theirs.time.Seconds()
	b.record(figure{work, ours.String(), other + ": " + seconds(theirs.time), fmt.Sprintf("%.2fx", ratio), fmt.Sprintf("at most %gx", limit), ratio <= limit})
}

// faster records a time that must beat the other's by a factor.
func (b *bench) faster(factor float64, work string, ours measure, other string, theirs measure) {
	ratio := theirs.time.Seconds() / ours.time.Seconds()
	b.record(figure{work, ours.String(), other + ": " + seconds(theirs.time), fmt.Sprintf("%.2fx faster", ratio), fmt.Sprintf("%gx faster", factor), ratio >= factor})
}

// memoryUnder records a peak that must stay under so many megabytes.
func (b *bench) memoryUnder(mb int64, work string, ours measure) { //nolint:unparam // each case states its own target
	b.record(figure{work: work, ours: ours.String(), target: fmt.Sprintf("under %d MB", mb), met: ours.peak > 0 && ours.peak < mb<<20})
}

func (m measure) String() string { return seconds(m.time) + ", " + megabytes(m.peak) }

func seconds(d time.Duration) string { return fmt.Sprintf("%.2f s", d.Seconds()) }

func megabytes(bytes int64) string { return fmt.Sprintf("%d MB", (bytes+1<<19)>>20) }
