// Package config turns flags, the environment and YAML into typed, validated
// settings. It starts nothing and connects to nothing.
//
// [Load] reads a config file into a [File] of [Sender] and [Receiver] entries.
// [Apply] fills one [Group] from values by key, as a command line gives them. A value
// that either rejects is an [*Error], which names the key and shows no password.
//
// Each group lists its settings once, in its Settings method. The key target-name
// is also the flag --target-name and the variable PIECEWISE_TARGET_NAME. What is
// given wins over the environment, and that over the default. Every value is read
// as it was typed, so 0444 and 037 are not mistaken for octal numbers. For that, and
// for the line numbers in errors, a config file is read as YAML nodes and not by viper.
package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/viper"
	"go.yaml.in/yaml/v3"

	"github.com/piecewise-mft/piecewise/internal/option"
)

// Form says how many values a setting takes.
type Form int

// The forms of a setting.
const (
	Single  Form = iota
	List         // its flag may be repeated
	Switch       // its flag needs no value
	Section      // it has keys of its own, and no flag
)

// Setting describes one key.
type Setting struct {
	Key     string
	Form    Form
	Default string
	// Help names the value in backquotes, as flag packages expect.
	Help string
	// Subject is the heading that the key has in a long help page.
	Subject string

	set       func(string) error
	isPath    bool // relative to the config file, unless it is a URL or -
	isCommand bool // its first value is a path, if it has a slash
	isPairs   bool // a mapping in YAML stands for a list of NAME=VALUE
	section   func(d document, node *yaml.Node) error
}

// Group is a set of settings that are checked together.
type Group interface {
	// Settings returns keys that are bound to the group's fields.
	Settings() []Setting
	// Validate checks what no single key can.
	Validate() error
}

// Error names a key whose value was rejected. It has the fields Key, Value and Err, and
// never shows a password.
type Error = option.Error

const variablePrefix = "PIECEWISE"

// Apply fills a group from the given values by key, the environment and the
// defaults, and validates it. It joins the errors of all the keys.
func Apply(group Group, given map[string][]string) error {
	layers := viper.NewWithOptions(viper.EnvKeyReplacer(strings.NewReplacer("-", "_")))
	layers.SetEnvPrefix(variablePrefix)
	layers.AutomaticEnv()
	settings := group.Settings()
	for key, values := range given {
		if !slices.ContainsFunc(settings, func(s Setting) bool { return s.Key == key }) {
			return option.Errorf(key, "", "there is no such setting")
		}
		layers.Set(key, values)
	}
	var failures []error
	for _, setting := range settings {
		if setting.Default != "" {
			layers.SetDefault(setting.Key, setting.Default)
		}
		if err := setting.take(layers); err != nil {
			failures = append(failures, err)
		}
	}
	if len(failures) == 0 {
		return group.Validate()
	}
	// A rejected value can make the others look wrong together. A key that is missing is so anyway.
	for _, err := range option.Split(group.Validate()) {
		if missing, is := errors.AsType[*Error](err); is && errors.Is(err, option.ErrMissing) && !layers.IsSet(missing.Key) {
			failures = append(failures, err)
		}
	}
	return errors.Join(failures...)
}

func (s Setting) take(layers *viper.Viper) error {
	if s.Form == Section || !layers.IsSet(s.Key) {
		return nil
	}
	values, isGiven := layers.Get(s.Key).([]string)
	if !isGiven {
		values = []string{layers.GetString(s.Key)}
	}
	if len(values) > 1 && s.Form != List {
		return option.Errorf(s.Key, strings.Join(values, ", "), "it takes one value")
	}
	for _, value := range values {
		if err := s.set(value); err != nil {
			if !isGiven {
				err = fmt.Errorf("%w; the value is from %s", err, s.variable())
			}
			return &Error{Key: s.Key, Value: value, Err: err}
		}
	}
	return nil
}

func (s Setting) variable() string {
	return variablePrefix + "_" + strings.ToUpper(strings.ReplaceAll(s.Key, "-", "_"))
}

// about gives settings their subject.
func about(subject string, settings ...Setting) []Setting {
	for i := range settings {
		settings[i].Subject = subject
	}
	return settings
}

func (s Setting) asPath() Setting {
	s.isPath = true
	return s
}

func (s Setting) asCommand() Setting {
	s.isCommand = true
	return s
}

// resolve makes a path in a config file start from that file's folder, or with ~/
// from the user's home.
func (s Setting) resolve(folder, value string, isFirst bool) string {
	if name, path, isPair := strings.Cut(value, "="); isPair && s.isPairs && s.isPath {
		s.isPairs = false
		return name + "=" + s.resolve(folder, path, isFirst)
	}
	isProgram := s.isCommand && isFirst && filepath.Base(value) != value
	if !s.isPath && !isProgram {
		return value
	}
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(value, "~/") {
		return home + value[1:]
	}
	if value == "" || value == Stdin || filepath.IsAbs(value) || strings.Contains(value, ":/") || folder == "." {
		return value
	}
	// A final slash or dot has a meaning, which filepath.Join would drop.
	return folder + string(filepath.Separator) + value
}
