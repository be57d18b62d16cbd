package portable

import "strings"

// SplitList splits SQL at the commas that are outside quotes and parentheses.
func SplitList(text string) []string {
	var items []string
	var quote byte
	depth, start := 0, 0
	for i := range len(text) {
		switch c := text[i]; {
		case quote != 0:
			if c == quote {
				quote = 0
			}
		case c == '\'' || c == '"' || c == '`':
			quote = c
		case c == '(':
			depth++
		case c == ')':
			depth--
		case c == ',' && depth == 0:
			items, start = append(items, strings.TrimSpace(text[start:i])), i+1
		}
	}
	return append(items, strings.TrimSpace(text[start:]))
}

// Unquote takes the quotes off a name or a constant, if it has them.
func Unquote(text string) string {
	if len(text) < 2 || !strings.ContainsAny(text[:1], "'\"`") || text[len(text)-1] != text[0] {
		return text
	}
	return strings.ReplaceAll(text[1:len(text)-1], text[:1]+text[:1], text[:1])
}

// JSONPath is a path of keys in the notation that MySQL, SQLite and SQL/JSON share.
func JSONPath(keys []string) string {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`)
	return "$" + Join(keys, "", func(key string) string { return `."` + escape.Replace(key) + `"` })
}
