package journal_test

import (
	"bytes"
	"encoding/base64"
	"errors"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/span"
	"github.com/unstitch-dev/unstitch/internal/testing/testjournal"
	"github.com/unstitch-dev/unstitch/internal/tree"
	"github.com/unstitch-dev/unstitch/journal"
)

func (k keeper) export() string {
	var out strings.Builder
	k.Read(func(tx *journal.Tx) { k.Must(tx.Export(&out)) })
	return out.String()
}

func (k keeper) load(export string) (keeper, error) {
	k.Name = "copy"
	return k, k.Store.Import(k.T.Context(), strings.NewReader(export), k.Name, func(*journal.Tx) error { return nil })
}

func TestLargeContentIsExportedOnceAndImportedWhole(t *testing.T) {
	from := keeperWithFiles(t)
	first := noise(1, 3*mib)
	second := inserted(first, 100)
	from.change(from.save(first), from.save(second), false)
	export := from.export()
	if len(export) > 6*mib {
		t.Errorf("the export has %d bytes", len(export))
	}
	eachKeeper(t, func(t *testing.T, k keeper) {
		rows := k.Store.Rows()
		for name, broken := range map[string]string{
			"cut short":     export[:len(export)/2],
			"a wrong chunk": regexp.MustCompile(`"content":"[^"]{1000}`).ReplaceAllString(export, `"content":"`),
			"a wrong whole": strings.ReplaceAll(export, tree.Hash(first), tree.Hash([]byte("other"))),
			"no last chunk": strings.ReplaceAll(export, `,"last":true`, ""),
		} {
			if _, err := k.load(broken); !fault.Is(err, fault.InvalidField) || k.Store.Rows() != rows || len(k.files()) > 0 {
				t.Errorf("%s: %v, with %d rows and %d files left", name, err, k.Store.Rows()-rows, len(k.files()))
			}
		}
		imported, err := k.load(export)
		k.Must(err)
		imported.expect(tree.Hash(first), first)
		imported.expect(tree.Hash(second), second)
	})
}

// writerFunc is a writer that calls a function.
type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func TestAnExportOutlastsTheErasureOfItsContent(t *testing.T) {
	k := keeperWithFiles(t)
	k.change("", k.save(noise(1, 3*mib)), false)
	want := k.export()
	var got strings.Builder
	k.Read(func(tx *journal.Tx) {
		k.Must(tx.Export(writerFunc(func(p []byte) (int, error) {
			if got.Len() == 0 {
				k.Must(k.Store.Erase(t.Context(), k.Name, "test", func(*journal.Tx) error { return nil }))
			}
			return got.Write(p)
		})))
	})
	k.equal(true, want == got.String())
	k.Must(k.Store.SweepContent(t.Context()))
	k.equal(0, len(k.files()))
}

func TestPrivateContentAndLinksStayBehind(t *testing.T) {
	from := keeperWithFiles(t)
	secrets := [][]byte{[]byte("password=old"), []byte("password=new"), []byte("password=another session's"), []byte("password=linked")}
	var hashes []string
	var deployment string
	from.Write(func(tx *journal.Tx) {
		hashes = []string{tx.PutBlob(secrets[0]), "", tx.PutBlob(secrets[2]), "link"}
		deployment = tx.P.Deployment
	})
	hashes[1] = from.save(secrets[1])
	from.Must(from.Store.SaveLink(t.Context(), from.Name, from.file(secrets[3]).Name(), "link"))
	public := from.save([]byte("public"))
	from.change(public, hashes[0], false)
	from.change(hashes[0], hashes[1], true)
	from.change(hashes[2], hashes[3], false)
	// An ignored file can have the bytes of something that the process cannot do without.
	from.change("", deployment, true)
	keeper{Process: testjournal.Deploy(t, from.Store, "name: q")}.change("", hashes[2], true)

	expectNoSecret := func(text string) {
		t.Helper()
		for _, secret := range secrets {
			if strings.Contains(text, base64.StdEncoding.EncodeToString(secret)) {
				t.Errorf("%s is in %s", secret, text)
			}
		}
	}
	export := from.export()
	expectNoSecret(export)
	from.Read(func(tx *journal.Tx) {
		var archive bytes.Buffer
		from.Must(tx.Archive(&archive, span.Of(1, tx.P.Head)))
		expectNoSecret(archive.String())
		from.equal(0, len(tx.Search("password", true, 9)))
	})

	// Beside the original, a copy shares its content, and keeps it private.
	twin, err := from.load(export)
	from.Must(err)
	from.Must(from.Store.Erase(t.Context(), from.Name, "test", func(*journal.Tx) error { return nil }))
	for i, hash := range hashes {
		twin.expect(hash, secrets[i])
	}
	expectNoSecret(twin.export())

	eachKeeper(t, func(t *testing.T, k keeper) {
		imported, err := k.load(export)
		k.Must(err)
		imported.expect(public, []byte("public"))
		for _, hash := range hashes {
			if _, err := k.Store.Blob(t.Context(), hash); !errors.Is(err, journal.ErrContentLost) {
				t.Errorf("%.8s: %v", hash, err)
			}
		}
		k.equal([]string{}, imported.problems())
		again := strings.Split(imported.export(), "\n")
		for _, hash := range hashes {
			k.equal(true, slices.Contains(again, `{"omitted":"`+hash+`"}`))
		}
		plan := journal.ForkPlan{Name: "fork", Origin: record.Fork{Of: imported.Name}, Before: journal.End, Progress: func(int64, int64) {}}
		k.Must(k.Store.Fork(t.Context(), plan, func(child *journal.Tx) error {
			original, _ := child.Join(imported.Name)
			child.Deploy(original.Deployed(), nil, "forked")
			return nil
		}))

		imported.expect(imported.save(secrets[1]), secrets[1])
		expectNoSecret(imported.export())
	})
}

func TestASumOfChangesIsPrivateIfOneOfThemIs(t *testing.T) {
	k := keeperWithFiles(t)
	public := k.save([]byte("public"))
	secret := k.save([]byte("secret"))
	k.change("", public, false)
	k.change(public, secret, true)
	k.Read(func(tx *journal.Tx) {
		want := tree.Change{Path: "f", After: tree.Version{Hash: secret}, Private: true}
		k.equal(want, tx.NetChanges(tx.FileHistory("f", 1))[0].Change)
	})
}
