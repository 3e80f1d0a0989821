package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/piecewise-mft/piecewise/internal/option"
	"github.com/piecewise-mft/piecewise/internal/text/redact"
	"github.com/piecewise-mft/piecewise/internal/text/spelling"
)

// Aliases can make a small file stand for a huge one.
const (
	maxEntries    = 1000
	maxMerged     = 8
	maxMergeDepth = 4
)

// document reads groups from the nodes of a config file.
type document struct{ path, folder string }

func (d document) at(node *yaml.Node, err error) error {
	return option.At(fmt.Sprintf("%s:%d", d.path, node.Line), err)
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null" }

func dealias(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// items takes a lone value for a list of one.
func items(node *yaml.Node) []*yaml.Node {
	node = dealias(node)
	if node.Kind == yaml.SequenceNode {
		return node.Content
	}
	return []*yaml.Node{node}
}

func (d document) eachEntry(key string, node *yaml.Node, visit func(*yaml.Node) error) error {
	if len(items(node)) > maxEntries {
		return d.at(node, option.Errorf(key, "", "it has more than %d entries", maxEntries))
	}
	var failures []error
	for _, entry := range items(node) {
		failures = append(failures, visit(dealias(entry)))
	}
	return errors.Join(failures...)
}

// read fills a group from a mapping. It joins the errors of all the keys, each with its line.
func (d document) read(mapping *yaml.Node, group Group) error {
	settings := group.Settings()
	nodes := map[string]*yaml.Node{}
	unknown := d.collect(mapping, settings, nodes, 0)
	if mapping.Kind != yaml.MappingNode {
		return unknown
	}
	given, unreadable := d.valuesByKey(settings, nodes)
	failures := []error{unknown, unreadable}
	for _, err := range option.Split(Apply(group, given)) {
		rejected, hasKey := errors.AsType[*Error](err)
		isMissing := errors.Is(err, option.ErrMissing)
		switch {
		case hasKey && nodes[rejected.Key] != nil && (!isMissing || unreadable == nil):
			hideVariables(rejected, nodes[rejected.Key])
			failures = append(failures, d.at(nodes[rejected.Key], err))
		case unknown == nil && unreadable == nil: // else it may only follow from those
			failures = append(failures, d.at(mapping, err))
		}
	}
	return errors.Join(failures...)
}

// valuesByKey also reads the sections.
func (d document) valuesByKey(settings []Setting, nodes map[string]*yaml.Node) (map[string][]string, error) {
	given := map[string][]string{}
	var failures []error
	for _, setting := range settings {
		var err error
		switch node := nodes[setting.Key]; {
		case node != nil && isNull(node) && (setting.Key == "key-file" || setting.Key == "identity"):
			// A template that left the value out must not turn sealing off.
			err = d.at(node, option.Errorf(setting.Key, "", "it is empty: give a file, or remove the line"))
		case node == nil || isNull(node):
		case setting.Form == Section:
			err = setting.section(d, node)
		default:
			given[setting.Key], err = d.values(setting, node)
		}
		failures = append(failures, err)
	}
	return given, errors.Join(failures...)
}

// collect finds each key's node. A mapping's own keys win over those that << merges in.
func (d document) collect(mapping *yaml.Node, settings []Setting, nodes map[string]*yaml.Node, depth int) error {
	if mapping.Kind != yaml.MappingNode || depth > maxMergeDepth {
		return d.at(mapping, fmt.Errorf("keys with values are expected here, such as %s: ...", settings[0].Key))
	}
	var merged []*yaml.Node
	var failures []error
	seen := map[string]bool{}
	for pair := range slices.Chunk(mapping.Content, 2) {
		if pair[0].ShortTag() == "!!merge" {
			merged = items(pair[1])
			continue
		}
		key, err := match(pair[0].Value, settings)
		if err == nil && seen[key] {
			err = option.Errorf(key, "", "it is given twice: keep one, or make it a list")
		}
		if err != nil {
			failures = append(failures, d.at(pair[0], err))
			continue
		}
		seen[key] = true
		if nodes[key] == nil {
			nodes[key] = dealias(pair[1])
		}
	}
	if len(merged) > maxMerged {
		return d.at(mapping, fmt.Errorf("<< merges more than %d mappings", maxMerged))
	}
	for _, other := range merged {
		if err := d.collect(dealias(other), settings, nodes, depth+1); err != nil {
			return errors.Join(append(failures, err)...)
		}
	}
	return errors.Join(failures...)
}

// match takes a key in any letter case, with dashes or underscores.
func match(typed string, settings []Setting) (string, error) {
	keys := make([]string, len(settings))
	for i, setting := range settings {
		keys[i] = setting.Key
	}
	key, isSame := spelling.Nearest(typed, keys)
	switch {
	case isSame:
		return key, nil
	case key != "":
		return "", fmt.Errorf("unknown key %.100q: did you mean %s?", redact.URLs(typed), key)
	}
	return "", fmt.Errorf("unknown key %.100q: the keys here are %s", redact.URLs(typed), strings.Join(keys, ", "))
}

func (d document) values(setting Setting, node *yaml.Node) ([]string, error) {
	var values []string
	for _, item := range items(node) {
		item = dealias(item)
		switch {
		case item.Kind == yaml.ScalarNode:
			values = append(values, item.Value)
		case item.Kind == yaml.MappingNode && setting.isPairs && !slices.ContainsFunc(item.Content, isNested):
			for pair := range slices.Chunk(item.Content, 2) {
				values = append(values, dealias(pair[0]).Value+"="+dealias(pair[1]).Value)
			}
		default:
			return nil, d.at(item, option.Errorf(setting.Key, "", "it takes plain text: put a value with brackets, braces or a colon in single quotes"))
		}
	}
	for i, typed := range values {
		value, err := expandVariables(typed)
		if err != nil {
			return nil, d.at(node, &Error{Key: setting.Key, Err: err})
		}
		values[i] = setting.resolve(d.folder, value, i == 0)
	}
	return values, nil
}

// hideVariables has an error show a value as it was typed, since a variable may hold a password.
func hideVariables(rejected *Error, node *yaml.Node) {
	for _, item := range items(node) {
		typed := dealias(item).Value
		for _, use := range variableUse.FindAllString(typed, -1) {
			rejected.Value = typed
			if value, _ := expandVariables(use); value != "" && strings.Contains(rejected.Err.Error(), value) {
				rejected.Err = errors.New(strings.ReplaceAll(rejected.Err.Error(), value, use))
			}
		}
	}
}

func isNested(node *yaml.Node) bool { return dealias(node).Kind != yaml.ScalarNode }
