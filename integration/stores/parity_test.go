//go:build !slim

package stores_test

import "path"

func init() { asQueueInS3["QueueBundlesAndParity"] = queueBundlesAndParity }

// queueBundlesAndParity damages the bundle, which is the first piece, beyond recognition.
func queueBundlesAndParity(s site) {
	content := random(3, 3<<20)
	s.write(files{"a": "A", "b": "B", "large": content})
	s.run(0, "send", "a", "b", "large", "--to", s.url("q"), "--bundle", "--parity", "10%")
	s.put(files{"q/" + path.Base(s.queued("q")[0].Key): "this is no piece any more"})
	s.run(0, "receive", "--from", s.url("q"), "--into", "out", "--once").Says("from parity")
	for name, want := range (files{"a": "A", "b": "B", "large": content}) {
		s.wantLocal("out/"+name, want)
	}
	if left := len(s.queued("q")); left > 0 {
		s.Errorf("%d pieces stayed", left)
	}
}
