// Package metrics keeps the outcome of commands in a file of Prometheus text.
package metrics

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/housekeep-sql/housekeep/result"
)

const (
	prefix      = "housekeep_"
	lastSuccess = "last_success_timestamp_seconds"
)

// Outcome is how a command ended.
type Outcome struct {
	Command  string
	ExitCode int
	Ended    time.Time
	Took     time.Duration
	// Steps are what the command did, and Checks what verify found.
	Steps, Checks []result.Step
}

// Check fails unless the path is free, or holds what Write left there.
func Check(path string) error {
	if _, err := os.Stat(filepath.Dir(path)); err != nil {
		return err
	}
	_, err := read(path)
	return err
}

func read(path string) (map[string]*dto.MetricFamily, error) {
	if info, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not an ordinary file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(file)
	if err != nil || slices.ContainsFunc(slices.Collect(maps.Keys(families)), func(name string) bool { return !strings.HasPrefix(name, prefix) }) {
		return nil, fmt.Errorf("%s holds something other than housekeep's metrics; remove it, or name another file", path)
	}
	return families, nil
}

// Write replaces the command's series in one step. Those of other commands stay, as does its last success.
func Write(path string, o Outcome) error {
	old, err := read(path)
	if err != nil {
		return err
	}
	var succeeded float64
	for name, family := range old {
		family.Metric = slices.DeleteFunc(family.Metric, func(m *dto.Metric) bool {
			own := slices.ContainsFunc(m.Label, func(l *dto.LabelPair) bool { return l.GetName() == "command" && l.GetValue() == o.Command })
			if own && name == prefix+lastSuccess {
				succeeded = m.GetGauge().GetValue()
			}
			return own
		})
	}
	// A collector merges all the files of a folder, so each file's series must differ from the others'.
	g := gauges{prometheus.NewRegistry(), prometheus.Labels{"command": o.Command, "file": valid(strings.TrimSuffix(filepath.Base(path), ".prom"))}}
	g.run(o, succeeded)
	g.tables(o)
	others := prometheus.GathererFunc(func() ([]*dto.MetricFamily, error) {
		return slices.DeleteFunc(slices.Collect(maps.Values(old)), func(f *dto.MetricFamily) bool { return len(f.Metric) == 0 }), nil
	})
	fresh, err := g.registry.Gather()
	// An earlier version may have worded the help otherwise.
	for _, family := range fresh {
		if before := old[family.GetName()]; before != nil {
			before.Help = family.Help
		}
	}
	return cmp.Or(err, prometheus.WriteToTextfile(path, prometheus.Gatherers{g.registry, others}))
}

type gauges struct {
	registry *prometheus.Registry
	labels   prometheus.Labels
}

func (g gauges) add(name, help string, labels ...string) *prometheus.GaugeVec {
	vec := prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: prefix + name, Help: help, ConstLabels: g.labels}, labels)
	g.registry.MustRegister(vec)
	return vec
}

func valid(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

func (g gauges) run(o Outcome, succeeded float64) {
	ended := float64(o.Ended.Unix())
	if o.ExitCode == 0 {
		succeeded = ended
	}
	g.add(lastSuccess, "When the command last exited 0, or 0 if it never has.").WithLabelValues().Set(succeeded)
	g.add("last_run_timestamp_seconds", "When the command last ended.").WithLabelValues().Set(ended)
	g.add("last_run_duration_seconds", "How long the last run took.").WithLabelValues().Set(o.Took.Round(time.Millisecond).Seconds())
	g.add("last_run_exit_code", "0 ok, 1 failed, 2 invalid, 3 refused, 4 due, 5 busy.").WithLabelValues().Set(float64(o.ExitCode))
}

func (g gauges) tables(o Outcome) {
	rows := g.add("table_rows", "Rows that the last run removed or changed.", "table", "action")
	bytes := g.add("table_bytes", "Storage of what the last run dropped or truncated.", "table")
	refusals := g.add("table_refusals", "Steps of the last run that a guard refused.", "table")
	failures := g.add("table_failures", "Steps of the last run that failed.", "table")
	count := map[bool]float64{true: 1}
	for i := range o.Steps {
		s := &o.Steps[i]
		table := valid(s.Table)
		// A step that was planned or refused carries a forecast.
		happened := count[s.Status != result.StepPlanned && s.Status != result.StepRefused]
		if s.Action != result.ActionNone {
			rows.WithLabelValues(table, string(s.Action)).Add(happened * float64(s.Rows))
		}
		bytes.WithLabelValues(table).Add(happened * float64(s.Bytes))
		refusals.WithLabelValues(table).Add(count[s.Status == result.StepRefused])
		failures.WithLabelValues(table).Add(count[s.Status == result.StepFailed])
	}
	worst := map[string]float64{}
	for i := range o.Checks {
		if s := &o.Checks[i]; s.Status != result.StepFailed {
			worst[s.Table] = max(worst[s.Table], s.OverdueSeconds)
		}
	}
	overdue := g.add("table_overdue_seconds", "How far the oldest row or value that no hold covers is past its time.", "table")
	for table, seconds := range worst {
		overdue.WithLabelValues(valid(table)).Set(seconds)
	}
}
