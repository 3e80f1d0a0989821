package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/piecewise-mft/piecewise/aggregator"
	"github.com/piecewise-mft/piecewise/config"
	"github.com/piecewise-mft/piecewise/internal/carrier"
	"github.com/piecewise-mft/piecewise/internal/option"
	"github.com/piecewise-mft/piecewise/internal/receive/dest"
	"github.com/piecewise-mft/piecewise/internal/text/redact"
)

// site is where one receiver keeps its state, or any number of senders.
type site struct {
	// into is empty for senders.
	into, state string
	// labels are those of a config file's agents.
	labels []string
}

func (s site) isReceiver() bool { return s.into != "" }

// root is that of a receiver.
func (s site) root() string { return dest.StateRoot(s.into, s.state) }

// folder holds the state and the history.
func (s site) folder() string {
	if s.isReceiver() {
		return filepath.Join(s.root(), aggregator.StateFolder)
	}
	return s.state
}

// name is the site as it was typed, without any password.
func (s site) name() string { return redact.URLs(cmp.Or(s.into, s.state)) }

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func namesSite(command *cobra.Command) bool {
	return command.Flags().Changed("into") || command.Flags().Changed("state")
}

// siteOfFlags takes the senders of the default state folder if neither flag is given.
func siteOfFlags(into, state string) (site, error) {
	isTyped := into != "" || state != ""
	if into == "" || redact.IsURL(into) {
		if err := option.SettleState(&state); err != nil {
			return site{}, err
		}
	}
	return site{into: into, state: state}, option.Require("into", isTyped || exists(state), "the receiver's folder, or --state with the senders', or a config file")
}

// loadConfig gives each agent the label and the state folder that run does.
func loadConfig(path string) (*config.File, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return nil, fmt.Errorf("%s is a folder, not a config file: put --into or --state before it", path)
	}
	file, err := config.Load(path)
	if err != nil {
		return nil, err
	}
	for i, r := range file.Receivers {
		r.Label = cmp.Or(r.Label, fmt.Sprint("receiver-", i+1))
	}
	for i, s := range file.Senders {
		s.Label = cmp.Or(s.Label, fmt.Sprint("sender-", i+1))
		if err := option.SettleState(&s.State); err != nil {
			return nil, err
		}
	}
	return file, nil
}

// sitesOfConfig lists each site of a config file's agents once.
func sitesOfConfig(command *cobra.Command, path string) (sites []site, err error) {
	if namesSite(command) {
		return nil, fmt.Errorf("%q is one argument too many: give a config file, or --into or --state", path)
	}
	file, err := loadConfig(path)
	if err != nil {
		return nil, err
	}
	add := func(s site, label string) {
		at := slices.IndexFunc(sites, func(other site) bool { return carrier.IsSameFolder(s.folder(), other.folder()) })
		if at < 0 {
			at = len(sites)
			sites = append(sites, s)
		}
		sites[at].labels = append(sites[at].labels, label)
	}
	for _, s := range file.Senders {
		add(site{state: s.State}, s.Label)
	}
	for _, r := range file.Receivers {
		add(site{into: r.Into, state: r.State}, r.Label)
	}
	return sites, nil
}
