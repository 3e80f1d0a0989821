package config

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

func TestValuesCanNameVariables(t *testing.T) {
	t.Setenv("SITE", "oslo ${env:SITE}")
	t.Setenv("SECRET", "hunter2")
	t.Setenv("EMPTY", "")
	path := filepath.Join(t.TempDir(), "c.yaml")
	testtool.WriteFile(t, path, "senders:\n- {source: in, to: '${env:EMPTY:-queue}', source-host: 'at ${env:SITE}'}")
	file, err := Load(path)
	if err != nil {
		t.Fatal(err)
	}
	if s := file.Senders[0]; s.SourceHost != "at oslo ${env:SITE}" || s.To[0] != filepath.Join(filepath.Dir(path), "queue") {
		t.Errorf("got %q and %q", s.SourceHost, s.To)
	}
	for value, want := range map[string]string{
		"key-file: '${env:EMPTY}'":  `c.yaml:2: key-file: the variable "EMPTY" is not set`,
		"rate: '${env:SECRET}'":     `c.yaml:2: rate "${env:SECRET}"`,
		"key-file: '${env:SECRET}'": `c.yaml:2: key-file "${env:SECRET}"`,
		"routes: [{to: $SITE}]":     "${env:NAME}",
	} {
		testtool.WriteFile(t, path, "senders:\n- {source: in, to: queue, "+value+"}")
		if _, err := Load(path); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gives %v", value, err)
		}
	}
}
