package hdfs

import (
	"bufio"
	"io"

	"github.com/colinmarc/hdfs/v2"

	"github.com/piecewise-mft/piecewise/internal/store/remote"
)

// packetSize is how much a data node sends or takes at a time.
const packetSize = 64 << 10

func (s *session) Read(key string, offset, _ int64) (io.ReadCloser, error) {
	file, err := s.client.Open(s.home.Path(key))
	if err != nil {
		return nil, s.explain(err)
	}
	if statusOf(file.Stat()).GetEcPolicy() != nil {
		return nil, errErasureCoded
	}
	if _, err := file.Seek(offset, io.SeekStart); err != nil {
		return nil, remote.Unclassified(err)
	}
	return remote.Explained(bufio.NewReaderSize(checkedReader{file, s.network}, packetSize), file, s.explainTransfer), nil
}

// checkedReader drops the part of a packet that came before its connection broke,
// which the client hands out without holding it against its checksums.
type checkedReader struct {
	file    *hdfs.FileReader
	network *network
}

func (r checkedReader) Read(buffer []byte) (int, error) {
	r.network.dataNodeFailure.Store(nil)
	count, err := r.file.Read(buffer)
	if failure := r.network.dataNodeFailure.Load(); failure != nil {
		return 0, *failure
	}
	return count, err
}
