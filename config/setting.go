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
// as it was typed, so 0444 and 037 are not mistaken for octal numbers.
package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/viper"
	"go.yaml.in/yaml/v3"

	"github.com/piecewise-mft/piecewise/internal/text/redact"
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

// Error names a key whose value was rejected. It never shows a password.
type Error struct {
	Key, Value string
	Err        error
}

func (e *Error) Error() string {
	// A URL that is wrong can have its password anywhere.
	if e.Value == "" || looksLikeURL.MatchString(e.Value) || brokenURL.MatchString(e.Value) {
		return fmt.Sprintf("%s: %v", e.Key, e.Err)
	}
	// Some parsers start with the value themselves.
	if strings.HasPrefix(e.Err.Error(), strconv.Quote(e.Value)) {
		return fmt.Sprintf("%s %v", e.Key, e.Err)
	}
	return fmt.Sprintf("%s %.200q: %v", e.Key, redact.URLs(e.Value), e.Err)
}

func (e *Error) Unwrap() error { return e.Err }

func invalid(key, value, format string, args ...any) error {
	return &Error{Key: key, Value: value, Err: fmt.Errorf(format, args...)}
}

// Apply fills a group from the given values by key, the environment and the
// defaults, and validates it.
func Apply(group Group, given map[string][]string) error {
	layers := viper.New()
	settings := group.Settings()
	for key, values := range given {
		if !slices.ContainsFunc(settings, func(s Setting) bool { return s.Key == key }) {
			return &Error{Key: key, Err: errors.New("there is no such setting")}
		}
		layers.Set(key, values)
	}
	for _, setting := range settings {
		layers.MustBindEnv(setting.Key, setting.variable())
		if setting.Default != "" {
			layers.SetDefault(setting.Key, setting.Default)
		}
		if err := setting.take(layers); err != nil {
			return err
		}
	}
	return group.Validate()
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
		return invalid(s.Key, strings.Join(values, ", "), "it takes one value")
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
	return "PIECEWISE_" + strings.ToUpper(strings.ReplaceAll(s.Key, "-", "_"))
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
