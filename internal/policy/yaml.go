package policy

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/parser"
)

// node is YAML with its aliases and merges resolved. Scalars stay text, so
// that 007 or no mean what they look like.
type node struct {
	at    Place
	shape shape
	text  string
	items []*node
	// keys[i] belongs to items[i] in a mapping.
	keys []*node
	// size counts the nodes below this one, aliases expanded.
	size int
}

type shape int

const (
	empty shape = iota
	scalar
	list
	mapping
)

// These keep a small file from taking a long time: aliases can expand without
// end, and the YAML parser's time grows with the square of the nesting.
const (
	maxNodes = 500_000
	maxDepth = 200
)

var tabIndent = regexp.MustCompile(`(?m)^ *\t[ \t]*[^\s#]`)

func parseYAML(file, text string) (*node, error) {
	if strings.Count(text, "[")+strings.Count(text, "{")-strings.Count(text, "]")-strings.Count(text, "}") > maxDepth ||
		strings.Contains(text, strings.Repeat("[", maxDepth)) || strings.Contains(text, strings.Repeat("- ", maxDepth)) {
		return nil, Place{File: file}.Errorf("the file is nested more than %d deep, which no policy is", maxDepth)
	}
	parsed, err := parser.ParseBytes([]byte(text), 0)
	if err != nil {
		return nil, syntaxError(file, text, err)
	}
	var root *node
	c := converter{file: file, anchors: map[string]*node{}}
	for _, doc := range parsed.Docs {
		if _, directive := doc.Body.(*ast.DirectiveNode); doc.Body == nil || directive {
			continue
		}
		if root != nil {
			return nil, c.place(doc.Body).Errorf("a second YAML document starts here; remove the --- above it")
		}
		if root, err = c.convert(doc.Body); err != nil {
			return nil, err
		}
	}
	if root == nil {
		return nil, Place{File: file}.Errorf("the file is empty; a policy starts with \"version: 1\"")
	}
	return root, nil
}

// syntaxError leaves out the parser's excerpt of the file, which could show a password.
func syntaxError(file, text string, err error) error {
	if m := tabIndent.FindStringIndex(text); m != nil {
		return Place{file, strings.Count(text[:m[0]], "\n") + 1}.Errorf("this line is indented with a tab; YAML needs spaces")
	}
	var syntax yaml.Error
	if !errors.As(err, &syntax) || syntax.GetToken() == nil {
		return Place{File: file}.Errorf("the file is not valid YAML")
	}
	return Place{file, syntax.GetToken().Position.Line}.Errorf(
		"not valid YAML: %s; check the indentation, and put quotes around a value that holds \": \", or ${...} inside braces", syntax.GetMessage())
}

type converter struct {
	file    string
	anchors map[string]*node
}

func (c converter) place(n ast.Node) Place { return Place{c.file, n.GetToken().Position.Line} }

func (c converter) convert(n ast.Node) (*node, error) {
	out := &node{at: c.place(n), size: 1}
	switch n := n.(type) {
	case *ast.NullNode:
	case *ast.TagNode:
		return nil, out.at.Errorf("YAML reads %s as a tag; put the value in quotes", n.GetToken().Value)
	case *ast.AnchorNode:
		value, err := c.convert(n.Value)
		c.anchors[n.Name.GetToken().Value] = value
		return value, err
	case *ast.AliasNode:
		name := n.Value.GetToken().Value
		if value := c.anchors[name]; value != nil {
			return value, nil
		}
		return nil, out.at.Errorf("YAML reads *%s as an alias, and there is no such anchor; if it is a glob, write \"*%[1]s\"", name)
	case *ast.LiteralNode:
		out.shape, out.text = scalar, n.Value.Value
	case *ast.StringNode:
		out.shape, out.text = scalar, n.Value
	case *ast.SequenceNode:
		out.shape = list
		for _, item := range n.Values {
			if err := c.add(out, nil, item); err != nil {
				return nil, err
			}
		}
	case *ast.MappingNode:
		return out, c.mapping(out, n.Values)
	case *ast.MappingValueNode:
		return out, c.mapping(out, []*ast.MappingValueNode{n})
	default:
		out.shape, out.text = scalar, n.GetToken().Value
	}
	return out, nil
}

func (c converter) add(parent, key *node, value ast.Node) error {
	item, err := c.convert(value)
	if err != nil {
		return err
	}
	return parent.add(key, item)
}

func (n *node) add(key, item *node) error {
	if key != nil {
		n.keys = append(n.keys, key)
	}
	n.items = append(n.items, item)
	if n.size += item.size; n.size > maxNodes {
		return n.at.Errorf("aliases expand to more than %d values here", maxNodes)
	}
	return nil
}

func (c converter) mapping(out *node, pairs []*ast.MappingValueNode) error {
	out.shape = mapping
	merged := &node{at: out.at}
	for _, pair := range pairs {
		key, err := c.convert(pair.Key)
		if err != nil {
			return err
		}
		into := out
		if pair.Key.IsMergeKey() {
			into = merged
		}
		if err := c.add(into, key, pair.Value); err != nil {
			return err
		}
	}
	for _, value := range merged.items {
		for _, base := range value.each() {
			if err := out.inherit(base); err != nil {
				return err
			}
		}
	}
	return nil
}

func (n *node) inherit(base *node) error {
	if base.shape != mapping {
		return n.at.Errorf("<< needs an alias of a mapping")
	}
	for i, key := range base.keys {
		if !slices.ContainsFunc(n.keys, func(k *node) bool { return k.text == key.text }) {
			if err := n.add(key, base.items[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

// each lets one value stand for a list of one.
func (n *node) each() []*node {
	if n.shape == list {
		return n.items
	}
	return []*node{n}
}
