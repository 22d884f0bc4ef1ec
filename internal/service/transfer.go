package service

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"

	"github.com/unstitch-dev/unstitch/internal/undo"
	"github.com/unstitch-dev/unstitch/journal"
)

// spool passes data through a temporary file, so that no transaction waits on a slow
// reader or writer.
func spool(fill func(io.Writer) error, drain func(*io.SectionReader) error) error {
	f, err := os.CreateTemp("", "unstitch-*.jsonl")
	if err != nil {
		return err
	}
	// Without a name, the file goes even if this program is killed. Windows refuses.
	if os.Remove(f.Name()) != nil {
		defer os.Remove(f.Name())
	}
	err = fill(f)
	var size int64
	if err == nil {
		size, err = f.Seek(0, io.SeekCurrent)
	}
	if err == nil {
		err = drain(io.NewSectionReader(f, 0, size))
	}
	return errors.Join(err, f.Close())
}

// Export writes a process whole with its threads, as JSON Lines: its journal, inbox, ledger, manifest,
// plugins and saved file contents. The workspace itself is not included.
func (s *Service) Export(ctx context.Context, name string, w io.Writer) error {
	return spool(func(file io.Writer) error {
		return s.core.Store.Read(ctx, name, func(tx *journal.Tx) error { return tx.Export(file) })
	}, func(file *io.SectionReader) error {
		_, err := io.Copy(w, file)
		return err
	})
}

// Import creates a process from an export, whole or not at all. An empty name keeps
// the exported one. If events or held calls wait, also in a thread, the process arrives
// suspended, since the original may act on them too.
func (s *Service) Import(ctx context.Context, r io.Reader, name string) (Status, error) {
	job, end := s.core.StartJob("import", name)
	defer end()
	err := spool(func(file io.Writer) error {
		return journal.CopyExport(file, r)
	}, func(file *io.SectionReader) (err error) {
		name, err = s.core.Import(ctx, &reportingReader{file: file, job: job}, name, s.hosting.Admit)
		return err
	})
	if err != nil {
		return Status{}, err
	}
	if err := s.hosting.SyncTriggers(ctx, name); err != nil {
		s.core.Log.Error("a trigger is not running", "process", name, "error", s.core.Explain(err))
	}
	return s.Status(ctx, name)
}

// reportingReader tells a job how much of a file has been read.
type reportingReader struct {
	file *io.SectionReader
	job  *undo.Job
	read int64
}

func (r *reportingReader) Read(p []byte) (int, error) {
	n, err := r.file.Read(p)
	r.read += int64(n)
	r.job.Report(r.read, r.file.Size())
	return n, err
}

// Verify checks the entries, indexes and blobs of a process and its threads against each other, and a
// SQLite journal's whole file. What is wrong is in the report, not in the error.
func (s *Service) Verify(ctx context.Context, name string) (journal.Report, error) {
	job, end := s.core.StartJob("verify", name)
	defer end()
	damage, err := s.core.Store.CheckIntegrity(ctx)
	if err != nil {
		return journal.Report{}, err
	}
	report, err := s.core.Store.Verify(ctx, name, job.Report)
	if err != nil {
		return journal.Report{}, err
	}
	report.Problems = slices.Insert(report.Problems, len(report.Own().Problems), damage...)
	return report, nil
}
