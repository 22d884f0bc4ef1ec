package shellcmd

import (
	"runtime"
	"testing"

	"github.com/unstitch-dev/unstitch/internal/testing/check"
)

func TestTargetsInPowerShell(t *testing.T) {
	home, where := settingIn(t)
	where.PowerShell = true
	for command, want := range map[string]string{
		`Remove-Item -Recurse -Force $env:USERPROFILE\notes`:              "remove ~/notes",
		`remove-item "$HOME\notes", ..\files -r -fo -EA SilentlyContinue`: "remove ~/notes, remove ~/files",
		`rm -LiteralPath '..\notes\y z.md' -Confirm:$false`:               "remove ~/notes/y z.md",
		`Remove-Item ~\notes`:                  "",
		`Remove-Item -Recurse -WhatIf ~\notes`: "",
		`del ~\notes\*.md`:                     "remove ~/notes/ *.md",
		`Remove-Item * -Recurse -Exclude keep`: "remove ~/p/ *",
		`$Dir = "$HOME\notes"; if (Test-Path $dir) { Remove-Item $dir -Recurse }`: "remove ~/notes",
		`Set-Location ..; Remove-Item -Path notes -Recurse # -WhatIf`:             "remove ~/notes",
		"Remove-Item `\n  -Recurse ~\\notes":                                      "remove ~/notes",
		`gci ~\notes -Filter *.md | where { $_.Length -gt 9 } | Remove-Item`:      "remove ~/notes/ **.md",
		"ls ~\\notes |\n % { echo x; Remove-Item $_.FullName -Recurse }":          "remove ~/notes/ *",
		`ls src; Remove-Item -Recurse (Join-Path $HOME notes)`:                    "unknown Remove-Item",
		`Get-Content list | Remove-Item -Recurse`:                                 "unknown Remove-Item",
		`$d = Get-Location; rd "$d\x" -Recurse`:                                   "unknown rd",
		`Remove-Item "$(Get-Location)\..\notes" -Recurse`:                         "unknown Remove-Item",
		`cmd /c "rmdir /S /Q %USERPROFILE%\notes"`:                                "remove ~/notes",
		`cmd.exe /c del "..\notes\y z.md"`:                                        "remove ~/notes/y z.md",
		`Move-Item src -Destination ~\notes`:                                      "remove ~/notes/src, remove ~/p/src",
		`Copy-Item src\a.txt ~\notes\x.md -Force`:                                 "overwrite ~/notes/x.md",
		`Set-Content ~\a text; ls | Out-File -Append ~\b`:                         "overwrite ~/a",
		`echo a>~\a 2>&1; make 2>$null >> ~\b`:                                    "overwrite ~/a, add ~/b",
		"@'\nrm -r ~\\notes; it's\n'@ | Set-Content -Encoding utf8 a.ps1":         "overwrite ~/p/a.ps1",
		`Write-Host "rm -r ~\notes; rd ~\notes"`:                                  "",
		`& git.exe reset --hard`:                                                  "checkout ~/p",
	} {
		reading := check.Must(Read(command, where))(t)
		if got := describe(reading, home); got != want || !reading.Opaque {
			t.Errorf("%s: got %q, want %q; opaque is %t", command, got, want, reading.Opaque)
		}
	}
}

func TestGitBashHasARootOfItsOwn(t *testing.T) {
	if runtime.GOOS != "windows" {
		t.Skip("only on Windows")
	}
	home, where := settingIn(t)
	for command, want := range map[string]string{
		`rm -r /c/Users/kim/notes`: "remove C:/Users/kim/notes",
		`rm -r "D:\notes" D:/more`: "remove D:/notes, remove D:/more",
		`rm -r /usr`:               "unknown rm",
	} {
		check.Equal(t, describe(check.Must(Read(command, where))(t), home), want)
	}
}
