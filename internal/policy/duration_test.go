package policy

import (
	"strings"
	"testing"
	"time"
)

func TestParseAge(t *testing.T) {
	for text, want := range map[string]string{
		"30 days": "30 days", "30 DAYS": "30 days", "30d": "30 days", " 1\u00a0day ": "1 day", "2 weeks": "14 days", "7 years": "84 months",
		"12 hours": "43200 seconds", "1.5h": "5400 seconds", "1.1 seconds": "1 second 100 ms", "500ms": "500 ms", "90 min": "5400 seconds",
		"1 year 6 months": "18 months", "1d12h": "1 day 43200 seconds", "0 days": "0 seconds", "Forever": "forever",
	} {
		if d, err := ParseAge(text); err != nil || d.Canonical() != want {
			t.Errorf("%q: got %q, %v; want %q", text, d.Canonical(), err, want)
		}
	}
	for text, cure := range map[string]string{
		"": "such as 30 days", "30": "no unit", "-1 day": "such as 30 days", "6m": "minutes or months", "6M": "minutes or months", "1.5 days": "smaller unit",
		"1,5 hours": "such as 30 days", "1.000 hours": "thousands", "3 fortnights": "not a unit", "1 day ago": "such as 30 days", "P30D": "such as 30 days",
		"2000 years": "forever", strings.Repeat("9", 400) + " days": "forever",
	} {
		if _, err := ParseAge(text); err == nil || !strings.Contains(err.Error(), cure) {
			t.Errorf("%q: got %v, want %q", text, err, cure)
		}
	}
}

func TestParseSpan(t *testing.T) {
	for text, want := range map[string]time.Duration{"5m": 5 * time.Minute, "1h30m": 90 * time.Minute, "1.250s": 1250 * time.Millisecond, "1 day": day, "0s": 0} {
		if got, err := ParseSpan(text); err != nil || got != want {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"forever", "1 month", "400 days", "2"} {
		if _, err := ParseSpan(text); err == nil {
			t.Errorf("took %q", text)
		}
	}
}

func TestDurationsFollowTheCalendar(t *testing.T) {
	berlin, _ := parseZone("Europe/Berlin")
	for _, c := range [][3]string{
		{"1 month", "2025-03-31 12:00:00", "2025-02-28 12:00:00"},
		{"1 year", "2024-02-29 12:00:00", "2023-02-28 12:00:00"},
		{"1 day", "2025-03-30 12:00:00", "2025-03-29 12:00:00"},
		{"24 hours", "2025-03-30 12:00:00", "2025-03-29 11:00:00"},
	} {
		d, _ := ParseAge(c[0])
		from, _ := time.ParseInLocation(time.DateTime, c[1], berlin)
		if got := d.Before(from).Format(time.DateTime); got != c[2] {
			t.Errorf("%s before %s is %s, want %s", c[0], c[1], got, c[2])
		}
	}
}

// The audit schema stores the canonical form, so it must read back as the same length of time.
func FuzzParseAge(f *testing.F) {
	for _, seed := range []string{"30 days", "1y2mo3d4h", "0.0001ms", "forever", "1000 years", "4611686018 seconds", "1281023.89 hours 1.7ms"} {
		f.Add(seed)
	}
	now := time.Date(2024, 3, 31, 12, 0, 0, 0, time.UTC)
	f.Fuzz(func(t *testing.T, text string) {
		d, err := ParseAge(text)
		if err != nil {
			return
		}
		if again, err := ParseAge(d.Canonical()); err != nil || !again.Same(d) {
			t.Errorf("%q is %q, which reads back as %q, %v", text, d.Canonical(), again.Canonical(), err)
		}
		if d.Before(now).After(now) || d.After(now).Before(now) {
			t.Errorf("%q is negative", text)
		}
	})
}

func TestShare(t *testing.T) {
	for _, c := range []struct {
		text        string
		most, total int64
	}{{"5%", 5, 100}, {"0.1 %", 1, 1999}, {"0%", 0, 100}, {"1,000", 1000, 1}, {"0", 0, 100}} {
		if s, err := ParseShare(c.text); err != nil || !s.Allows(c.most, c.total) || s.Allows(c.most+1, c.total) {
			t.Errorf("%q of %d should allow exactly %d: %v", c.text, c.total, c.most, err)
		}
	}
	for _, text := range []string{"", "-1", "0.5", "5,5%", "1,00", "1e3", "100.1%"} {
		if _, err := ParseShare(text); err == nil {
			t.Errorf("took %q", text)
		}
	}
}
