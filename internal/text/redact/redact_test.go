package redact

import "testing"

func TestURLs(t *testing.T) {
	for text, want := range map[string]string{
		`"amqp://u:p@h/?queue=q" is not user@host`: `"amqp://u:***@h/?queue=q" is not user@host`,
		"ftp://u:p/a@ss@h/x":                       "ftp://u:***@h/x",
		"amqp:/u:p@h":                              "amqp:/u:***@h",
		`"amqp://u:pw?queue=q"`:                    `"amqp://u:***"`,
		"postgres://h/db?password=p&x=1":           "postgres://h/db?password=***&x=1",
		"amqp://h:5672/?queue=q and s3://b/k":      "amqp://h:5672/?queue=q and s3://b/k",
	} {
		if got := URLs(text); got != want {
			t.Errorf("%s gave %s", text, got)
		}
	}
}
