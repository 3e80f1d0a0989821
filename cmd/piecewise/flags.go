package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/piecewise-mft/piecewise/config"
)

// sourceKey is given as arguments, not as a flag.
const sourceKey = "source"

// commandKeys take another program's flags as their values.
var commandKeys = []string{"on-arrival", "from-command"}

// bind gives a command a flag for each setting of the groups. The function that it
// returns fills and validates them. The sources go to the first group.
func bind(command *cobra.Command, groups ...config.Group) (load func(sources ...string) error) {
	given := make([]map[string][]string, len(groups))
	for i, group := range groups {
		given[i] = addFlags(command.Flags(), group)
	}
	return func(sources ...string) error {
		if len(sources) > 0 {
			given[0][sourceKey] = sources
		}
		var failures []error
		for i, group := range groups {
			failures = append(failures, config.Apply(group, given[i]))
		}
		return errors.Join(failures...)
	}
}

// addFlags returns the map in which the flags collect what is typed.
func addFlags(flags *pflag.FlagSet, group config.Group) (given map[string][]string) {
	given = map[string][]string{}
	flags.SortFlags = false
	for _, setting := range group.Settings() {
		if setting.Form == config.Section || setting.Key == sourceKey {
			continue
		}
		flag := flags.VarPF(flagValues{flags, setting, given}, setting.Key, "", setting.Help)
		flag.Annotations = map[string][]string{subjectKey: {setting.Subject}}
		if setting.Form == config.Switch {
			flag.NoOptDefVal = "true"
		}
	}
	return given
}

type flagValues struct {
	flags   *pflag.FlagSet
	setting config.Setting
	given   map[string][]string
}

func (f flagValues) String() string { return f.setting.Default }

func (f flagValues) Set(value string) error {
	// With an empty $QUEUE, "--to $QUEUE --wait" would send to a folder named --wait.
	name, _, _ := strings.Cut(value, "=")
	isOwnWord := !slices.Contains(os.Args, "--"+f.setting.Key+"="+value)
	if isOwnWord && strings.HasPrefix(name, "--") && f.flags.Lookup(name[2:]) != nil && !slices.Contains(commandKeys, f.setting.Key) {
		return errors.New("that is another flag, so the value is missing")
	}
	if f.setting.Form != config.List {
		delete(f.given, f.setting.Key)
	}
	f.given[f.setting.Key] = append(f.given[f.setting.Key], value)
	return nil
}

func (f flagValues) Type() string {
	if f.setting.Form == config.Switch {
		return "bool"
	}
	return "string"
}

// onlySources catches "--recursive false", which would turn the switch on.
func onlySources(_ *cobra.Command, args []string) error {
	for _, arg := range args {
		if !strings.EqualFold(arg, "true") && !strings.EqualFold(arg, "false") {
			continue
		}
		if _, err := os.Lstat(arg); err != nil {
			return fmt.Errorf("there is no source %q: a switch takes its value after =, as in --recursive=false", arg)
		}
	}
	return nil
}

func exactlyOne(what string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		switch len(args) {
		case 0:
			return fmt.Errorf("an argument is missing: give %s", what)
		case 1:
			return nil
		}
		return fmt.Errorf("%q is one argument too many: give only %s", args[1], what)
	}
}

func onlyFlags(command *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("%q follows no flag: write %s %s", args[0], command.Parent().CommandPath(), command.Use)
	}
	return nil
}

// typedLogFormat finds the log format before the command line is checked, which may fail.
func typedLogFormat(args []string) string {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	flags.SetOutput(io.Discard)
	format := flags.String("log-format", os.Getenv("PIECEWISE_LOG_FORMAT"), "")
	_ = flags.Parse(args) // the command reports what is wrong
	return *format
}
