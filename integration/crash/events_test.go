//go:build linux

package crash_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

const landedEvent = "wholeFileProcessed"

// event has the fields that the tests read.
type event struct {
	Event, ID, TransferID, TargetName, Checksum string
	TargetFileInfo                              struct{ Path string }
}

// eventsOf returns the events of one kind in a log. A crash may leave a broken line, and
// repeat an event under its id.
func eventsOf(log, kind string) (found []event) {
	for line := range strings.Lines(log) {
		var e event
		if json.Unmarshal([]byte(line), &e) != nil || e.Event != kind {
			continue
		}
		if !slices.ContainsFunc(found, func(other event) bool { return other.ID == e.ID }) {
			found = append(found, e)
		}
	}
	return found
}

// landings maps each source's checksum to the transfers that events say landed it, with
// an entry for each landing.
func landings(log string) map[string][]string {
	transfers := map[string][]string{}
	for _, e := range eventsOf(log, landedEvent) {
		transfers[e.Checksum] = append(transfers[e.Checksum], e.TransferID)
	}
	return transfers
}

// checkEvents wants each source to have landed once, and with an event.
func checkEvents(log string, sources files) error {
	landed := landings(log)
	for name, content := range sources {
		if ids := landed[sha(content)]; len(ids) != 1 {
			return fmt.Errorf("the events name the transfers %q for %s, want one", ids, name)
		}
	}
	return nil
}

// checkAnnounced wants an event of one kind for each of the files.
func checkAnnounced(log, kind string, sources files) error {
	announced := eventsOf(log, kind)
	for name := range sources {
		if !slices.ContainsFunc(announced, func(e event) bool { return e.TargetName == name }) {
			return fmt.Errorf("%s has no %s event", name, kind)
		}
	}
	return nil
}

// checkReported wants each source that an event says has landed in the file that the event names.
func checkReported(all, sources files) error {
	contents := map[string]string{}
	for _, content := range sources {
		contents[sha(content)] = content
	}
	for _, e := range eventsOf(all[eventLog], landedEvent) {
		_, name, _ := strings.Cut(e.TargetFileInfo.Path, "/"+root+"/")
		if content, isKnown := contents[e.Checksum]; isKnown && !strings.Contains(all[root+"/"+name], content) {
			return fmt.Errorf("%s is reported as landed, and the target holds %s", name, summary(under(all, root)))
		}
	}
	return nil
}
