package report

import (
	"fmt"
	"regexp"
	"strings"
)

// markup is what Markdown would act on. An underscore between letters or digits is not.
var markup = regexp.MustCompile("[\\\\`*\\[\\]<>|&~$]|\\b_+|_+\\b|://|^#")

func escaped(text string) string {
	return markup.ReplaceAllStringFunc(oneLine(text), func(m string) string { return `\` + strings.Join(strings.Split(m, ""), `\`) })
}

func oneLine(text string) string { return Plain(strings.Join(strings.Fields(text), " ")) }

// Markdown is the document without its charts.
func (d *Document) Markdown() string {
	var out strings.Builder
	row := func(cells []string) {
		for _, cell := range cells {
			out.WriteString("| " + escaped(cell) + " ")
		}
		out.WriteString("|\n")
	}
	fmt.Fprintf(&out, "# %s\n\n%s\n\n%s\n", title, d.stamp(), d.summary())
	for _, s := range d.sections() {
		fmt.Fprintf(&out, "\n%s %s\n", either(s.Minor, "###", "##"), escaped(s.Title))
		if s.Text != "" {
			fmt.Fprintf(&out, "\n%s\n", escaped(s.Text))
		}
		if s.Rows == nil {
			continue
		}
		out.WriteString("\n")
		row(s.Head)
		out.WriteString(strings.Repeat("|---", len(s.Head)) + "|\n")
		for _, cells := range s.Rows {
			row(cells)
		}
	}
	return out.String()
}
